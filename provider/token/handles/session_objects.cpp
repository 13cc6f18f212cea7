#include "provider/token/handles/session_objects.h"

#include "provider/token/objects/disclosure.h"

namespace p11emu::token {

CK_OBJECT_HANDLE SessionObjects::add(AttributeSet attributes, CK_SESSION_HANDLE owner,
                                     Viewer viewer) {
  auto snapshot = std::make_shared<Snapshot>(std::move(attributes));
  const std::lock_guard lock(mutex_);
  const CK_OBJECT_HANDLE handle = std::exchange(next_handle_, next_handle_ + kHandleStep);
  // Otherwise a logout has overtaken the call, and would have destroyed the object.
  if (viewer.sees(snapshot->is_private())) {
    by_owner_.emplace(owner, handle);
    Entry& entry = entries_.try_emplace(entries_.end(), handle)->second;
    entry.owner = owner;
    entry.snapshot.replace(std::move(snapshot));
  }
  return handle;
}

Result<Sighting> SessionObjects::lookup(CK_OBJECT_HANDLE handle, Viewer viewer) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(handle);
  P11EMU_TRY(require(entry != entries_.end() && viewer.sees(entry->second.object().is_private()),
                     CKR_OBJECT_HANDLE_INVALID));
  return Sighting{entry->second.snapshot.get()};
}

Status SessionObjects::modify(CK_OBJECT_HANDLE handle, const Change& change) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(handle);
  P11EMU_TRY(require(entry != entries_.end(), CKR_OBJECT_HANDLE_INVALID));
  AttributeSet attributes = P11EMU_TRY(change(entry->second.object().attributes()));
  entry->second.snapshot.replace(std::make_shared<Snapshot>(std::move(attributes)));
  return CKR_OK;
}

Status SessionObjects::destroy(CK_OBJECT_HANDLE handle, const Permission& permission) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(handle);
  P11EMU_TRY(require(entry != entries_.end(), CKR_OBJECT_HANDLE_INVALID));
  P11EMU_TRY(permission(entry->second.object().attributes()));
  erase(entry);
  return CKR_OK;
}

void SessionObjects::find(const AttributeSet& search, Viewer viewer,
                          std::vector<CK_OBJECT_HANDLE>& found) {
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, entry] : entries_) {
    if (viewer.sees(entry.object().is_private()) && found_by(entry.object().attributes(), search)) {
      found.push_back(handle);
    }
  }
}

void SessionObjects::destroy_owned_by(CK_SESSION_HANDLE owner) {
  const std::lock_guard lock(mutex_);
  auto owned = by_owner_.lower_bound({owner, 0});
  while (owned != by_owner_.end() && owned->first == owner) {
    entries_.erase(owned->second);
    owned = by_owner_.erase(owned);
  }
}

void SessionObjects::destroy_private() {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = entry->second.object().is_private() ? erase(entry) : std::next(entry);
  }
}

SessionObjects::Entries::iterator SessionObjects::erase(Entries::iterator entry) {
  by_owner_.erase({entry->second.owner, entry->first});
  return entries_.erase(entry);
}

}  // namespace p11emu::token
