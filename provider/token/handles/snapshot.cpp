#include "provider/token/handles/snapshot.h"

namespace p11emu::token {

// Keeps a snapshot alive, and its holder on its list.
class alignas(64) Snapshot::Hold {
 public:
  Hold(std::shared_ptr<const Snapshot> snapshot, SnapshotHolder& holder)
      : snapshot_(std::move(snapshot)) {
    const std::lock_guard lock(snapshot_->mutex_);
    place_ = snapshot_->holders_.insert(snapshot_->holders_.end(), &holder);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    const std::lock_guard lock(snapshot_->mutex_);
    if (!snapshot_->retired_) {
      snapshot_->holders_.erase(place_);
    }
  }

 private:
  std::shared_ptr<const Snapshot> snapshot_;
  std::list<SnapshotHolder*>::iterator place_;
};

ObjectPtr Snapshot::hold(std::shared_ptr<const Snapshot> snapshot, SnapshotHolder& holder) {
  const Snapshot* object = snapshot.get();
  ObjectPtr held(std::make_shared<Hold>(std::move(snapshot), holder), object);
  // Another thread may have retired it since it was looked up.
  if (is_retired(*object)) {
    holder.drop_retired();
  }
  return held;
}

void Snapshot::retire() {
  std::list<SnapshotHolder*> holders;
  {
    const std::lock_guard lock(mutex_);
    retired_ = true;
    holders.swap(holders_);
  }
  for (SnapshotHolder* holder : holders) {
    holder->drop_retired();
  }
}

}  // namespace p11emu::token
