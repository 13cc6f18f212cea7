#include "provider/token/store/object_records.h"

#include <fmt/format.h>

#include <array>

#include "provider/token/objects/disclosure.h"

namespace p11emu::token {
namespace {

using Values = std::vector<Database::Value>;

struct IndexedAttribute {
  CK_ATTRIBUTE_TYPE type;
  std::string_view column;
};

// In the order of the table's columns, which is that of how few objects share a value.
constexpr auto kIndexed = std::to_array<IndexedAttribute>({
    {CKA_UNIQUE_ID, "unique_id"},
    {CKA_ID, "id"},
    {CKA_LABEL, "label"},
    {CKA_SUBJECT, "subject"},
    {CKA_CLASS, "class"},
});

Result<std::int64_t> tag_of(const MasterKey* key, const AttributeSet& attributes,
                            CK_ATTRIBUTE_TYPE type) {
  AttributeSet one;
  one.set_bytes(type, attributes.bytes(type));
  return search_tag(key, one.encode());
}

// Runs `sql` with the object's number, whether it is private, its tags and its body.
Result<std::int64_t> write(Database& database, std::string_view sql, const MasterKey* key,
                           Database::Value number, const AttributeSet& attributes) {
  const bool is_private = attributes.flag(CKA_PRIVATE);
  P11EMU_TRY(require(key != nullptr || !is_private, CKR_USER_NOT_LOGGED_IN));
  const MasterKey* used = is_private ? key : nullptr;
  Values values{number, std::int64_t{is_private}};
  for (const IndexedAttribute& indexed : kIndexed) {
    values.emplace_back();
    if (attributes.has(indexed.type)) {
      values.back() = P11EMU_TRY(tag_of(used, attributes, indexed.type));
    }
  }
  const SecretBytes body = P11EMU_TRY(seal(used, attributes.encode()));
  values.emplace_back(ByteView(body));
  return database.number(sql, values);
}

// Empty if the bytes were altered.
Result<std::optional<AttributeSet>> open_body(const MasterKey* key, bool is_private,
                                              ByteView body) {
  const Result<SecretBytes> plain = unseal(is_private ? key : nullptr, body);
  if (plain.status() == CKR_DEVICE_ERROR) {
    return std::optional<AttributeSet>();
  }
  P11EMU_TRY(plain.status());
  return AttributeSet::decode(plain.value());
}

bool is_indexed(const AttributeSet::Entry& attribute) {
  return std::ranges::find(kIndexed, attribute.type, &IndexedAttribute::type) != kIndexed.end();
}

// Narrows a query to the rows whose tags fit the search.
Status add_conditions(const MasterKey* key, const AttributeSet& search, std::string& sql,
                      Values& values) {
  bool index_chosen = false;
  for (const IndexedAttribute& indexed : kIndexed) {
    if (!search.has(indexed.type)) {
      continue;
    }
    // A plus sign keeps SQLite from using a column's index. Empty values are common.
    const bool use_index = !index_chosen && !search.bytes(indexed.type).empty();
    index_chosen = index_chosen || use_index;
    sql += fmt::format(" AND {}{} IN (?, ?)", use_index ? "" : "+", indexed.column);
    values.emplace_back(P11EMU_TRY(tag_of(nullptr, search, indexed.type)));
    values.emplace_back(P11EMU_TRY(tag_of(key, search, indexed.type)));
  }
  return CKR_OK;
}

}  // namespace

Result<ObjectNumber> insert_record(Database& database, const MasterKey* key,
                                   const AttributeSet& attributes) {
  return write(database, "INSERT INTO objects VALUES (?, 0, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
               key, {}, attributes);
}

Status update_record(Database& database, const MasterKey* key, ObjectNumber number,
                     const AttributeSet& attributes) {
  return write(database,
               "UPDATE objects SET (revision, private, unique_id, id, label, subject, class, body)"
               " = (revision + 1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE number = ?1 RETURNING number",
               key, number, attributes)
      .status();
}

Result<ObjectRecord> read_record(Database& database, const MasterKey* key, ObjectNumber number) {
  std::optional<ObjectRecord> record;
  P11EMU_TRY(
      database.run("SELECT revision, private, body FROM objects WHERE number = ? AND private <= ?",
                   {number, std::int64_t{key != nullptr}}, [&](const Database::Row& row) -> Status {
                     auto attributes = P11EMU_TRY(open_body(key, row.number(1) != 0, row.bytes(2)));
                     record = {row.number(0), std::move(attributes)};
                     return CKR_OK;
                   }));
  P11EMU_TRY(require(record.has_value(), CKR_OBJECT_HANDLE_INVALID));
  return std::move(*record);
}

Status delete_record(Database& database, ObjectNumber number) {
  return database.run("DELETE FROM objects WHERE number = ?", {number});
}

Result<std::vector<FoundRecord>> find_records(Database& database, const MasterKey* key,
                                              const AttributeSet& search) {
  const bool only_private = search.flag(CKA_PRIVATE);
  const bool only_public = key == nullptr || (search.has(CKA_PRIVATE) && !only_private);
  std::string sql = "SELECT number, private, body FROM objects WHERE private BETWEEN ? AND ?";
  Values values{std::int64_t{only_private}, std::int64_t{!only_public}};
  P11EMU_TRY(add_conditions(key, search, sql, values));

  // A listing needs no object opened.
  AttributeSet undecided = search;
  undecided.erase(CKA_TOKEN);
  undecided.erase(CKA_PRIVATE);
  const auto fits = [&](bool is_private, ByteView body) -> Result<bool> {
    const auto attributes = P11EMU_TRY(open_body(key, is_private, body));
    return attributes ? found_by(*attributes, undecided)
                      : std::ranges::all_of(undecided, is_indexed);
  };
  std::vector<FoundRecord> found;
  P11EMU_TRY(database.run(sql, values, [&](const Database::Row& row) -> Status {
    const bool is_private = row.number(1) != 0;
    if (undecided.empty() || P11EMU_TRY(fits(is_private, row.bytes(2)))) {
      found.push_back({row.number(0), is_private});
    }
    return CKR_OK;
  }));
  std::ranges::sort(found, {}, &FoundRecord::number);
  return found;
}

}  // namespace p11emu::token
