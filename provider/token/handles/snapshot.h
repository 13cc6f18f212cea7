// What the tables of session objects and of token objects have in common.
#pragma once

#include <functional>

#include "provider/token/objects/object.h"

namespace p11emu::token {

// An object as sessions cache it.
struct Snapshot {
  explicit Snapshot(AttributeSet attributes) : object(std::move(attributes)) {}

  const Object object;
  // Set when the table lets go of it: whoever has it cached must ask again.
  std::atomic<bool> retired = false;
};

// A table's reference to a snapshot, which retires it when it is dropped or replaced.
class CurrentSnapshot {
 public:
  CurrentSnapshot() = default;
  CurrentSnapshot(const CurrentSnapshot&) = delete;
  CurrentSnapshot& operator=(const CurrentSnapshot&) = delete;
  ~CurrentSnapshot() { replace(nullptr); }

  void replace(std::shared_ptr<Snapshot> next) {
    if (snapshot_ != nullptr) {
      snapshot_->retired.store(true, std::memory_order_release);
    }
    snapshot_ = std::move(next);
  }
  [[nodiscard]] const std::shared_ptr<Snapshot>& get() const { return snapshot_; }

 private:
  std::shared_ptr<Snapshot> snapshot_;
};

// The result of looking up a handle.
struct Sighting {
  std::shared_ptr<const Snapshot> snapshot;
  // For a token object, the store's count of changes at which the snapshot was current.
  std::uint64_t changes = 0;
};

// From an object's attributes to its new ones.
using Change = std::function<Result<AttributeSet>(const AttributeSet&)>;

// Token objects have the odd handles and session objects the even ones. None is used twice.
constexpr bool is_token_handle(CK_OBJECT_HANDLE handle) { return handle % 2 == 1; }
inline constexpr CK_OBJECT_HANDLE kFirstTokenHandle = 1;
inline constexpr CK_OBJECT_HANDLE kFirstSessionHandle = 2;
inline constexpr CK_OBJECT_HANDLE kHandleStep = 2;

}  // namespace p11emu::token
