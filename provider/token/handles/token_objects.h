#pragma once

#include <deque>
#include <unordered_map>

#include "provider/token/handles/table.h"
#include "provider/token/sessions/login.h"
#include "provider/token/store/object_records.h"
#include "provider/token/store/store.h"

namespace p11emu::token {

// This process's handles to the objects in a store, and the objects that it has used lately.
// Safe from any thread.
class TokenObjects {
 public:
  explicit TokenObjects(Store& store) : store_(store) {}

  // Stores all or none.
  Result<std::vector<CK_OBJECT_HANDLE>> add(std::span<const AttributeSet> objects, Viewer viewer);
  Result<Sighting> lookup(CK_OBJECT_HANDLE handle, Viewer viewer);
  Status modify(CK_OBJECT_HANDLE handle, Viewer viewer, const Change& change);
  // Works on an object whose stored bytes were altered, too.
  Status destroy(CK_OBJECT_HANDLE handle, Viewer viewer, const Permission& permission);
  Status find(const AttributeSet& search, Viewer viewer, std::vector<CK_OBJECT_HANDLE>& found);

  // Their handles stay invalid, even after the next login.
  void forget_private();

 private:
  struct Entry {
    FoundRecord record;
    // Empty until the object is used. The two numbers tell when it was read.
    CurrentSnapshot snapshot;
    std::int64_t revision;
    std::uint64_t changes;
  };

  Result<FoundRecord> record_of(CK_OBJECT_HANDLE handle);
  Result<Sighting> load(CK_OBJECT_HANDLE handle, ObjectNumber number, Viewer viewer);
  Result<Sighting> remember(CK_OBJECT_HANDLE handle, ObjectRecord record);
  std::vector<CK_OBJECT_HANDLE> handles_for(std::span<const FoundRecord> records, Viewer viewer);
  void forget(CK_OBJECT_HANDLE handle, ObjectNumber number);
  void erase_traces(const FoundRecord& record);

  Store& store_;
  // Never held while waiting for the store.
  std::mutex mutex_;
  std::unordered_map<CK_OBJECT_HANDLE, Entry> entries_;
  std::unordered_map<ObjectNumber, CK_OBJECT_HANDLE> handles_;
  // The entries that were given a snapshot, oldest first.
  std::deque<CK_OBJECT_HANDLE> loaded_;
  CK_OBJECT_HANDLE next_handle_ = kFirstTokenHandle;
};

}  // namespace p11emu::token
