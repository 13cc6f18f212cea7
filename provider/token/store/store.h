#pragma once

#include <mutex>
#include <optional>

#include "provider/token/store/database.h"
#include "provider/token/store/files.h"

namespace p11emu::token {

// The files of one token, which other processes use at the same time. Safe from any thread.
class Store {
 public:
  enum class Access : std::uint8_t {
    // Waits for nobody.
    kRead,
    // Waits for a writer to finish. What it reads holds for as long as `changes` is the same.
    kReadSettled,
    kWrite,
  };
  using Work = std::function<Status(Database&)>;

  // Makes the files in an empty folder, and lets `fill` add the first rows.
  static Status create(const std::filesystem::path& folder, const Work& fill);

  explicit Store(const std::filesystem::path& folder);

  // Must succeed before any other use. `problem` gets a few words on why it did not.
  Status open(std::string& problem);

  // One transaction: if it fails, nothing has changed.
  Status transact(Access access, const Work& work);

  [[nodiscard]] std::uint64_t changes() const { return counter_->value(); }
  // For a transaction that alters or deletes an object. Coming before the commit, it reaches the
  // other processes even if this one is killed.
  void announce_change() const { counter_->advance(); }

  // Whether the token was found deleted or initialised anew. It never comes back, and every
  // transaction gives CKR_DEVICE_REMOVED.
  [[nodiscard]] bool gone() const { return gone_.load(std::memory_order_relaxed); }
  // Finds that out.
  Status probe();
  // Whether another probe can be spared.
  [[nodiscard]] bool is_unchanged() const {
    return !gone() && changes() == changes_seen_ && counter_->is_at(counter_path_);
  }
  // Makes it gone.
  void abandon();

  // Rids the files of what was deleted or replaced, if it can. It waits for the disk.
  void scrub();
  // Closes the files until the next transaction.
  void disconnect() noexcept;

 private:
  struct Connection {
    Database database;
    std::optional<File> lock;
  };

  Status connect(std::string& problem);
  Status ensure_connected();
  Status check_before_writing(Database& database);
  Status run_transaction(Access access, const Work& work);

  const std::filesystem::path database_path_;
  const std::filesystem::path counter_path_;
  std::optional<ChangeCounter> counter_;
  std::atomic<bool> gone_ = false;

  // Apart from the fields above, which every use of a key reads.
  alignas(64) std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
  std::int64_t instance_ = 0;
  std::atomic<std::uint64_t> changes_seen_ = 0;
  bool checked_ = false;
  bool damaged_ = false;
};

}  // namespace p11emu::token
