#pragma once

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

}  // namespace p11emu::token
