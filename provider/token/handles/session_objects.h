#pragma once

#include <map>
#include <mutex>
#include <set>

#include "provider/token/handles/table.h"
#include "provider/token/sessions/login.h"

namespace p11emu::token {

// The session objects of one token. Safe from any thread.
class SessionObjects {
 public:
  CK_OBJECT_HANDLE add(AttributeSet attributes, CK_SESSION_HANDLE owner, Viewer viewer);
  Result<Sighting> lookup(CK_OBJECT_HANDLE handle, Viewer viewer);
  Status modify(CK_OBJECT_HANDLE handle, const Change& change);
  Status destroy(CK_OBJECT_HANDLE handle, const Permission& permission);
  void find(const AttributeSet& search, Viewer viewer, std::vector<CK_OBJECT_HANDLE>& found);

  void destroy_owned_by(CK_SESSION_HANDLE owner);
  void destroy_private();

 private:
  struct Entry {
    CK_SESSION_HANDLE owner;
    CurrentSnapshot snapshot;

    [[nodiscard]] const Object& object() const { return *snapshot.get(); }
  };
  using Entries = std::map<CK_OBJECT_HANDLE, Entry>;

  Entries::iterator erase(Entries::iterator entry);

  std::mutex mutex_;
  Entries entries_;
  std::set<std::pair<CK_SESSION_HANDLE, CK_OBJECT_HANDLE>> by_owner_;
  CK_OBJECT_HANDLE next_handle_ = kFirstSessionHandle;
};

}  // namespace p11emu::token
