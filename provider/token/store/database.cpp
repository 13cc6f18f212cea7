#include "provider/token/store/database.h"

#include <sqlite3.h>

#include "provider/interface/no_cancellation.h"
#include "provider/token/store/sqlite_locks.h"

namespace p11emu::token {
namespace {

// Our own writers queue on a file lock; this covers checkpoints, recovery and other programs.
constexpr int kBusyMilliseconds = 60'000;
// Writers wait while a checkpoint does, so a reader that has stopped must not keep it long.
constexpr int kCheckpointMilliseconds = 1'000;

struct Reset {
  void operator()(sqlite3_stmt* statement) const {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  }
};

int bind(sqlite3_stmt* statement, int index, const Database::Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  if (const auto* bytes = std::get_if<ByteView>(&value)) {
    return sqlite3_bind_blob64(statement, index, bytes->data(), bytes->size(), SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, index);
}

}  // namespace

std::int64_t Database::Row::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

ByteView Database::Row::bytes(int column) const {
  const auto* data = static_cast<const std::uint8_t*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Release::operator()(sqlite3* connection) const {
  const NoCancellation uncancelled;
  sqlite3_close(connection);
}

void Database::Release::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Status Database::open(const std::filesystem::path& file) {
  const NoCancellation uncancelled;
  P11EMU_TRY(require(use_open_file_locks(), CKR_DEVICE_ERROR));
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &connection,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  P11EMU_TRY(translate(code));
  return translate(sqlite3_busy_timeout(connection, kBusyMilliseconds));
}

Status Database::run_script(const std::string& sql) {
  const NoCancellation uncancelled;
  return translate(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Status Database::run(std::string_view sql, const std::vector<Value>& values, const EachRow& each) {
  const NoCancellation uncancelled;
  const std::unique_ptr<sqlite3_stmt, Reset> statement(P11EMU_TRY(prepare(sql)));
  int index = 0;
  for (const Value& value : values) {
    P11EMU_TRY(translate(bind(statement.get(), ++index, value)));
  }
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (each) {
      P11EMU_TRY(each(Row(statement.get())));
    }
  }
  return translate(code);
}

Result<std::int64_t> Database::number(std::string_view sql, const std::vector<Value>& values) {
  std::optional<std::int64_t> found;
  P11EMU_TRY(run(sql, values, [&](const Row& row) {
    found = row.number(0);
    return CKR_OK;
  }));
  P11EMU_TRY(require(found.has_value(), CKR_DEVICE_ERROR));
  return *found;
}

void Database::roll_back() noexcept {
  if (sqlite3_get_autocommit(connection_.get()) == 0) {
    const NoCancellation uncancelled;
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void Database::empty_log() {
  const NoCancellation uncancelled;
  sqlite3_busy_timeout(connection_.get(), kCheckpointMilliseconds);
  sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                            nullptr);
  sqlite3_busy_timeout(connection_.get(), kBusyMilliseconds);
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Database::mark_damaged() {
  damaged_ = true;
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

Status Database::translate(int code) {
  switch (code) {
    case SQLITE_OK:
    case SQLITE_DONE:
      return CKR_OK;
    case SQLITE_NOMEM:
      return CKR_HOST_MEMORY;
    case SQLITE_FULL:
    case SQLITE_TOOBIG:
      return CKR_DEVICE_MEMORY;
    case SQLITE_READONLY:
      return CKR_TOKEN_WRITE_PROTECTED;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      mark_damaged();
      return CKR_DEVICE_ERROR;
    default:
      return CKR_DEVICE_ERROR;
  }
}

Result<sqlite3_stmt*> Database::prepare(std::string_view sql) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    sqlite3_stmt* statement = nullptr;
    P11EMU_TRY(translate(sqlite3_prepare_v2(connection_.get(), sql.data(),
                                            static_cast<int>(sql.size()), &statement, nullptr)));
    std::unique_ptr<sqlite3_stmt, Release> owned(statement);
    known = statements_.emplace(sql, std::move(owned)).first;
  }
  return known->second.get();
}

}  // namespace p11emu::token
