#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "provider/interface/layer.h"

namespace p11emu {

// What a layer keeps for each session that is open below it.
template <class State>
class SessionStates {
  struct Entry {
    CK_SLOT_ID slot = 0;
    std::mutex mutex;
    State state;
  };
  using EntryPointer = std::shared_ptr<Entry>;

 public:
  // One session's state, to this thread alone; empty if there is no such session.
  class Locked {
   public:
    explicit Locked(EntryPointer entry) : entry_(std::move(entry)) {
      if (entry_) {
        lock_ = std::unique_lock(entry_->mutex);
      }
    }

    explicit operator bool() const { return entry_ != nullptr; }
    State* operator->() const { return &entry_->state; }
    State& operator*() const { return entry_->state; }
    [[nodiscard]] CK_SLOT_ID slot() const { return entry_->slot; }

   private:
    EntryPointer entry_;
    std::unique_lock<std::mutex> lock_;
  };

  Locked lock(CK_SESSION_HANDLE session) { return Locked(find(session)); }

  // Makes the call with `send`, noting the sessions that it opens or closes.
  template <class Send>
  Status follow(const Invocation& call, Send send) {
    // Taken out first, since another thread may be given a handle as soon as it is closed.
    Entries closing = take_sessions_closed_by(call);
    const Status status = send();
    if (const auto* opened = call.as<args::OpenSession>(); opened != nullptr && status.ok()) {
      auto entry = std::make_shared<Entry>();
      entry->slot = opened->slot;
      insert(opened->session, std::move(entry));
    }
    if (!status.ok() && status != CKR_SESSION_HANDLE_INVALID && status != CKR_SESSION_CLOSED) {
      for (auto& [session, entry] : closing) {
        insert(session, std::move(entry));
      }
    }
    return status;
  }

 private:
  using Entries = std::vector<std::pair<CK_SESSION_HANDLE, EntryPointer>>;

  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<CK_SESSION_HANDLE, EntryPointer> entries;
  };

  Shard& shard_of(CK_SESSION_HANDLE session) { return shards_[session % shards_.size()]; }

  EntryPointer find(CK_SESSION_HANDLE session) {
    Shard& shard = shard_of(session);
    const std::lock_guard lock(shard.mutex);
    const auto found = shard.entries.find(session);
    return found == shard.entries.end() ? nullptr : found->second;
  }

  void insert(CK_SESSION_HANDLE session, EntryPointer entry) {
    Shard& shard = shard_of(session);
    const std::lock_guard lock(shard.mutex);
    shard.entries[session] = std::move(entry);
  }

  Entries take_sessions_closed_by(const Invocation& call) {
    Entries taken;
    if (call.as<args::CloseSession>() != nullptr) {
      Shard& shard = shard_of(call.session);
      const std::lock_guard lock(shard.mutex);
      if (auto node = shard.entries.extract(call.session)) {
        taken.emplace_back(call.session, std::move(node.mapped()));
      }
    } else if (const auto* all = call.as<args::CloseAllSessions>()) {
      const auto in_slot = [&](const auto& item) { return item.second->slot == all->slot; };
      for (Shard& shard : shards_) {
        const std::lock_guard lock(shard.mutex);
        std::ranges::copy_if(shard.entries, std::back_inserter(taken), in_slot);
        std::erase_if(shard.entries, in_slot);
      }
    }
    return taken;
  }

  // A prime, since some modules' handles are aligned addresses.
  std::array<Shard, 61> shards_;
};

}  // namespace p11emu
