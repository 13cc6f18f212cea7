// Token objects as rows of the database. Each function runs inside a transaction of the caller's.
// `key` is null unless the user is logged in; without it, private objects do not exist.
#pragma once

#include "provider/token/objects/attribute_set.h"
#include "provider/token/store/database.h"
#include "provider/token/store/sealing.h"

namespace p11emu::token {

// Never used twice in one token.
using ObjectNumber = std::int64_t;

struct ObjectRecord {
  std::int64_t revision;
  // Empty if the stored bytes were altered.
  std::optional<AttributeSet> attributes;
};

struct FoundRecord {
  ObjectNumber number;
  bool is_private;
};

Result<ObjectNumber> insert_record(Database& database, const MasterKey* key,
                                   const AttributeSet& attributes);
Status update_record(Database& database, const MasterKey* key, ObjectNumber number,
                     const AttributeSet& attributes);

// CKR_OBJECT_HANDLE_INVALID if there is no such object.
Result<ObjectRecord> read_record(Database& database, const MasterKey* key, ObjectNumber number);
Status delete_record(Database& database, ObjectNumber number);

// Oldest first. An altered record is found only by what its tags tell.
Result<std::vector<FoundRecord>> find_records(Database& database, const MasterKey* key,
                                              const AttributeSet& search);

}  // namespace p11emu::token
