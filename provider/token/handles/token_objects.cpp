#include "provider/token/handles/token_objects.h"

namespace p11emu::token {
namespace {

using Access = Store::Access;

// Bounds the memory of a client that walks through a large token.
constexpr std::size_t kMaxLoaded = 4096;

// An altered object is of no use, so nothing that it once said keeps it from being destroyed.
AttributeSet stand_in_for_altered() {
  AttributeSet object;
  object.set_flag(CKA_TOKEN, true);
  object.set_flag(CKA_DESTROYABLE, true);
  return object;
}

}  // namespace

Result<std::vector<CK_OBJECT_HANDLE>> TokenObjects::add(std::span<const AttributeSet> objects,
                                                        Viewer viewer) {
  std::vector<FoundRecord> records;
  P11EMU_TRY(store_.transact(Access::kWrite, [&](Database& database) -> Status {
    for (const AttributeSet& object : objects) {
      const ObjectNumber number = P11EMU_TRY(insert_record(database, viewer.key(), object));
      records.push_back({number, object.flag(CKA_PRIVATE)});
    }
    return CKR_OK;
  }));
  return handles_for(records, viewer);
}

Result<Sighting> TokenObjects::lookup(CK_OBJECT_HANDLE handle, Viewer viewer) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(handle);
  P11EMU_TRY(require(found != entries_.end() && viewer.sees(found->second.record.is_private),
                     CKR_OBJECT_HANDLE_INVALID));
  const Entry& entry = found->second;
  if (entry.snapshot.get() != nullptr && entry.changes == store_.changes()) {
    return Sighting{entry.snapshot.get(), entry.changes};
  }
  const ObjectNumber number = entry.record.number;
  lock.unlock();
  return load(handle, number, viewer);
}

Result<Sighting> TokenObjects::load(CK_OBJECT_HANDLE handle, ObjectNumber number, Viewer viewer) {
  Sighting sighting;
  const Status status = store_.transact(Access::kReadSettled, [&](Database& database) -> Status {
    ObjectRecord record = P11EMU_TRY(read_record(database, viewer.key(), number));
    sighting = P11EMU_TRY(remember(handle, std::move(record)));
    return CKR_OK;
  });
  if (status == CKR_OBJECT_HANDLE_INVALID) {
    forget(handle, number);
  }
  P11EMU_TRY(status);
  return sighting;
}

// Runs in the transaction that read the record, while nobody can change it.
Result<Sighting> TokenObjects::remember(CK_OBJECT_HANDLE handle, ObjectRecord record) {
  P11EMU_TRY(require(record.attributes.has_value(), CKR_DEVICE_ERROR));
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(handle);
  P11EMU_TRY(require(found != entries_.end(), CKR_OBJECT_HANDLE_INVALID));
  Entry& entry = found->second;
  const bool first_use = entry.snapshot.get() == nullptr;
  // An unchanged object keeps its snapshot, and with it the prepared key.
  if (first_use || entry.revision != record.revision) {
    entry.snapshot.replace(std::make_shared<Snapshot>(std::move(*record.attributes)));
    entry.revision = record.revision;
  }
  entry.changes = store_.changes();
  Sighting sighting{entry.snapshot.get(), entry.changes};

  if (first_use) {
    loaded_.push_back(handle);
  }
  if (loaded_.size() > kMaxLoaded) {
    if (const auto oldest = entries_.find(loaded_.front()); oldest != entries_.end()) {
      oldest->second.snapshot.replace(nullptr);
    }
    loaded_.pop_front();
  }
  return sighting;
}

Status TokenObjects::modify(CK_OBJECT_HANDLE handle, Viewer viewer, const Change& change) {
  const FoundRecord target = P11EMU_TRY(record_of(handle));
  bool value_replaced = false;
  P11EMU_TRY(store_.transact(Access::kWrite, [&](Database& database) -> Status {
    const ObjectRecord record = P11EMU_TRY(read_record(database, viewer.key(), target.number));
    P11EMU_TRY(require(record.attributes.has_value(), CKR_DEVICE_ERROR));
    const AttributeSet attributes = P11EMU_TRY(change(*record.attributes));
    value_replaced =
        !std::ranges::equal(attributes.bytes(CKA_VALUE), record.attributes->bytes(CKA_VALUE));
    store_.announce_change();
    return update_record(database, viewer.key(), target.number, attributes);
  }));
  if (value_replaced) {
    erase_traces(target);
  }
  return CKR_OK;
}

Status TokenObjects::destroy(CK_OBJECT_HANDLE handle, Viewer viewer, const Permission& permission) {
  const FoundRecord target = P11EMU_TRY(record_of(handle));
  P11EMU_TRY(store_.transact(Access::kWrite, [&](Database& database) -> Status {
    const ObjectRecord record = P11EMU_TRY(read_record(database, viewer.key(), target.number));
    P11EMU_TRY(permission(record.attributes.value_or(stand_in_for_altered())));
    store_.announce_change();
    return delete_record(database, target.number);
  }));
  forget(handle, target.number);
  erase_traces(target);
  return CKR_OK;
}

// What the log keeps of a private object is encrypted, and not worth a wait for the disk.
void TokenObjects::erase_traces(const FoundRecord& record) {
  if (!record.is_private) {
    store_.scrub();
  }
}

Status TokenObjects::find(const AttributeSet& search, Viewer viewer,
                          std::vector<CK_OBJECT_HANDLE>& found) {
  std::vector<FoundRecord> records;
  P11EMU_TRY(store_.transact(Access::kRead, [&](Database& database) -> Status {
    records = P11EMU_TRY(find_records(database, viewer.key(), search));
    return CKR_OK;
  }));
  const std::vector<CK_OBJECT_HANDLE> handles = handles_for(records, viewer);
  found.insert(found.end(), handles.begin(), handles.end());
  return CKR_OK;
}

void TokenObjects::forget_private() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.record.is_private; });
  std::erase_if(handles_, [&](const auto& entry) { return !entries_.contains(entry.second); });
}

Result<FoundRecord> TokenObjects::record_of(CK_OBJECT_HANDLE handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(handle);
  P11EMU_TRY(require(entry != entries_.end(), CKR_OBJECT_HANDLE_INVALID));
  return entry->second.record;
}

std::vector<CK_OBJECT_HANDLE> TokenObjects::handles_for(std::span<const FoundRecord> records,
                                                        Viewer viewer) {
  std::vector<CK_OBJECT_HANDLE> handles;
  handles.reserve(records.size());
  const std::lock_guard lock(mutex_);
  for (const FoundRecord& record : records) {
    if (const auto known = handles_.find(record.number); known != handles_.end()) {
      handles.push_back(known->second);
      continue;
    }
    handles.push_back(std::exchange(next_handle_, next_handle_ + kHandleStep));
    // Otherwise a logout has overtaken the call, and would have ended the handle.
    if (viewer.sees(record.is_private)) {
      entries_[handles.back()].record = record;
      handles_.emplace(record.number, handles.back());
    }
  }
  return handles;
}

void TokenObjects::forget(CK_OBJECT_HANDLE handle, ObjectNumber number) {
  const std::lock_guard lock(mutex_);
  if (entries_.erase(handle) > 0) {
    handles_.erase(number);
  }
}

}  // namespace p11emu::token
