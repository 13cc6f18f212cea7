#include "provider/token/store/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

namespace p11emu::token {
namespace {

constexpr std::string_view kDatabaseName = "token.db";
constexpr std::string_view kCounterName = "changes";

constexpr std::int64_t kApplicationId = 0x70313165;  // "p11e"
constexpr std::int64_t kFormat = 1;

// Reading a larger database from end to end would make a first write slow.
constexpr std::int64_t kMaxPagesChecked = 2048;
// Rewriting a larger one would make destroying an object slow.
constexpr std::int64_t kMaxPagesRewritten = 64;

// docs/token.md describes the columns.
constexpr std::string_view kSchema = R"(
CREATE TABLE token (instance INTEGER NOT NULL, label BLOB NOT NULL);
CREATE TABLE pins (user INTEGER PRIMARY KEY, wrapped_key BLOB NOT NULL, failures INTEGER NOT NULL);
CREATE TABLE objects (
  number INTEGER PRIMARY KEY AUTOINCREMENT, revision INTEGER NOT NULL, private INTEGER NOT NULL,
  unique_id INTEGER, id INTEGER, label INTEGER, subject INTEGER, class INTEGER,
  body BLOB NOT NULL);
CREATE INDEX by_unique_id ON objects (unique_id);
CREATE INDEX by_id ON objects (id);
CREATE INDEX by_label ON objects (label);
CREATE INDEX by_subject ON objects (subject);
CREATE INDEX by_class ON objects (class);
)";

constexpr std::string_view kReadInstance = "SELECT instance FROM token";

struct RollBack {
  void operator()(Database* database) const { database->roll_back(); }
};

struct Unlock {
  void operator()(const File* file) const { file->unlock(); }
};

Status check_format(Database& database, std::string& problem) {
  const Result<std::int64_t> application = database.number("PRAGMA application_id");
  P11EMU_TRY(database.damaged() ? CKR_OK : application.status());
  if (database.damaged() || application.value() != kApplicationId) {
    problem = "token.db is damaged";
  } else if (const std::int64_t format = P11EMU_TRY(database.number("PRAGMA user_version"));
             format != kFormat) {
    problem = fmt::format("format {} needs a newer p11emu", format);
  } else {
    return CKR_OK;
  }
  database.mark_damaged();
  return CKR_TOKEN_NOT_RECOGNIZED;
}

}  // namespace

Status Store::create(const std::filesystem::path& folder, const Work& fill) {
  // SQLite would make it readable by all. Its other files take this one's mode.
  P11EMU_TRY(File::open(folder / kDatabaseName, O_WRONLY | O_CREAT | O_EXCL).status());
  P11EMU_TRY(ChangeCounter::map(folder / kCounterName).status());
  Database database;
  P11EMU_TRY(database.open(folder / kDatabaseName));
  // Nobody sees the folder until it is complete, so it needs no journal.
  P11EMU_TRY(database.run_script(fmt::format(
      "PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
      kApplicationId, kFormat, kSchema)));
  P11EMU_TRY(fill(database));
  return database.run_script("COMMIT; PRAGMA journal_mode = WAL");
}

Store::Store(const std::filesystem::path& folder)
    : database_path_(folder / kDatabaseName), counter_path_(folder / kCounterName) {}

Status Store::open(std::string& problem) {
  problem = "cannot read and write its files";
  P11EMU_TRY(connect(problem));
  counter_.emplace(P11EMU_TRY(ChangeCounter::map(counter_path_)));
  instance_ = P11EMU_TRY(connection_->database.number(kReadInstance));
  problem.clear();
  return CKR_OK;
}

Status Store::connect(std::string& problem) {
  auto connection = std::make_unique<Connection>();
  P11EMU_TRY(connection->database.open(database_path_));
  P11EMU_TRY(check_format(connection->database, problem));
  P11EMU_TRY(connection->database.run_script(
      "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
      "PRAGMA cell_size_check = ON; PRAGMA trusted_schema = OFF"));
  connection->lock.emplace(P11EMU_TRY(File::open(counter_path_, O_RDWR | O_CREAT)));
  if (damaged_) {
    connection->database.mark_damaged();
  }
  connection_ = std::move(connection);
  return CKR_OK;
}

Status Store::ensure_connected() {
  if (gone() || !counter_->is_at(counter_path_) ||
      (connection_ != nullptr && connection_->database.has_moved())) {
    return CKR_DEVICE_REMOVED;
  }
  std::string problem;
  return connection_ == nullptr ? connect(problem) : CKR_OK;
}

Status Store::transact(Access access, const Work& work) {
  const std::lock_guard lock(mutex_);
  const Status status = run_transaction(access, work);
  damaged_ = damaged_ || (connection_ != nullptr && connection_->database.damaged());
  if (status == CKR_DEVICE_REMOVED) {
    gone_ = true;
    connection_.reset();
  }
  return status;
}

// A write could bury what a recovery tool would still have saved.
Status Store::check_before_writing(Database& database) {
  if (!checked_ && P11EMU_TRY(database.number("PRAGMA page_count")) <= kMaxPagesChecked &&
      P11EMU_TRY(database.number("SELECT quick_check = 'ok' FROM pragma_quick_check(1)")) == 0) {
    database.mark_damaged();
  }
  checked_ = true;
  return require(!database.damaged(), CKR_DEVICE_ERROR);
}

Status Store::run_transaction(Access access, const Work& work) {
  P11EMU_TRY(ensure_connected());
  Database& database = connection_->database;
  if (access == Access::kWrite) {
    P11EMU_TRY(check_before_writing(database));
  }
  // SQLite's own locks are polled, which starves writers when there are several.
  std::unique_ptr<const File, Unlock> turn;
  if (access != Access::kRead) {
    P11EMU_TRY(connection_->lock->lock(access == Access::kWrite ? LOCK_EX : LOCK_SH));
    turn.reset(&*connection_->lock);
  }
  const std::unique_ptr<Database, RollBack> unless_committed(&database);
  P11EMU_TRY(database.run(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN"));
  P11EMU_TRY(require(P11EMU_TRY(database.number(kReadInstance)) == instance_, CKR_DEVICE_REMOVED));
  P11EMU_TRY(work(database));
  return database.run("COMMIT");
}

Status Store::probe() {
  return transact(Access::kReadSettled, [&](Database& /*database*/) {
    changes_seen_ = changes();
    return CKR_OK;
  });
}

void Store::abandon() {
  gone_ = true;
  disconnect();
}

void Store::scrub() {
  const std::lock_guard lock(mutex_);
  if (connection_ != nullptr && connection_->lock->lock(LOCK_EX).ok()) {
    const std::unique_ptr<const File, Unlock> turn(&*connection_->lock);
    Database& database = connection_->database;
    // secure_delete misses the copies that stay in a page when rows are moved out of it.
    if (const auto pages = database.number("PRAGMA page_count");
        pages.ok() && pages.value() <= kMaxPagesRewritten) {
      std::ignore = database.run("VACUUM");
    }
    database.empty_log();
  }
}

void Store::disconnect() noexcept {
  const std::lock_guard lock(mutex_);
  connection_.reset();
}

}  // namespace p11emu::token
