#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <string_view>

#include "common/cryptoki/bytes.h"

namespace p11emu {

// What a layer knew of a session when C_GetOperationState saved it. The saved bytes are opaque, so
// they are recognised by their hash when they are restored. Safe from any thread.
template <class Knowledge>
class SavedStates {
 public:
  void remember(ByteView state, const Knowledge& knowledge) {
    const std::lock_guard lock(mutex_);
    entries_.push_front({hash_of(state), knowledge});
    if (entries_.size() > kMostEntries) {
      entries_.pop_back();
    }
  }

  // Nothing is known of a state that another process saved, or that was saved too long ago.
  Knowledge recall(ByteView state) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, hash_of(state), &Entry::hash);
    return found == entries_.end() ? Knowledge{} : found->knowledge;
  }

 private:
  struct Entry {
    std::size_t hash;
    Knowledge knowledge;
  };

  static constexpr std::size_t kMostEntries = 4096;

  static std::size_t hash_of(ByteView state) {
    return std::hash<std::string_view>()(text_of_bytes(state));
  }

  std::mutex mutex_;
  // Newest first.
  std::deque<Entry> entries_;
};

}  // namespace p11emu
