// What the tables of session objects and of token objects have in common.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "provider/token/objects/object.h"

namespace p11emu::token {

// A session, as the snapshots that it holds see it. It outlives them all.
class SnapshotHolder {
 public:
  // Must let go of its retired snapshots, now or soon, without waiting for any lock.
  virtual void drop_retired() = 0;

 protected:
  ~SnapshotHolder() = default;
};

// An object as sessions cache it. Every Object that a session looks up is one.
class Snapshot final : public Object {
 public:
  using Object::Object;

  // A reference of one holder's own, whose count other threads' copies do not touch.
  static ObjectPtr hold(std::shared_ptr<const Snapshot> snapshot, SnapshotHolder& holder);

  // For when the table lets go of it: whoever has it cached must ask again. The holders are told,
  // since it may be a key that has been destroyed.
  void retire();
  static bool is_retired(const Object& object) {
    return static_cast<const Snapshot&>(object).retired_.load(std::memory_order_acquire);
  }

 private:
  class Hold;

  std::atomic<bool> retired_ = false;
  mutable std::mutex mutex_;
  mutable std::list<SnapshotHolder*> holders_;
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
      snapshot_->retire();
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
// Whether an object with these attributes may be destroyed.
using Permission = std::function<Status(const AttributeSet&)>;

// Token objects have the odd handles and session objects the even ones. None is used twice.
constexpr bool is_token_handle(CK_OBJECT_HANDLE handle) { return handle % 2 == 1; }
inline constexpr CK_OBJECT_HANDLE kFirstTokenHandle = 1;
inline constexpr CK_OBJECT_HANDLE kFirstSessionHandle = 2;
inline constexpr CK_OBJECT_HANDLE kHandleStep = 2;

}  // namespace p11emu::token
