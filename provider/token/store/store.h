#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "common/files/lease.h"
#include "provider/token/store/index.h"

namespace p11emu::token {

// An object that a search has come across.
struct Listing {
  RecordNumber number;
  Protection protection;

  [[nodiscard]] bool is_private() const { return protection == Protection::kPrivate; }
};

// Reads the files of one token, which other processes may be writing, restoring or deleting. It
// waits for none of them. Safe from any thread. `Writer` changes the files.
class Store {
 public:
  // What a writer must know.
  struct State : Index::Summary {
    bool is_format1 = false;
    std::vector<Head> unwiped;
  };

  Store(std::filesystem::path folder, std::shared_ptr<Complaints> complaints);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] Complaints& complaints() const { return *complaints_; }
  [[nodiscard]] bool is_write_protected() const;

  // Looks at the files now. It must succeed once before any other use.
  Status probe();
  // What was read after this was asked holds for as long as it gives the same number. It makes
  // system calls only when the lease has ended.
  [[nodiscard]] std::uint64_t changes() {
    if (lease_.load(std::memory_order_acquire).has_ended()) [[unlikely]] {
      renew();
    }
    return changes_.load(std::memory_order_acquire);
  }
  // Whether the token was found deleted or initialised anew. It never comes back, and every
  // call gives CKR_DEVICE_REMOVED.
  [[nodiscard]] bool gone() const { return gone_.load(std::memory_order_relaxed); }
  // Whether another probe can be spared.
  [[nodiscard]] bool is_usable();

  // These two probe.
  Result<State> state();
  Result<std::vector<Listing>> select(std::span<const TagCondition> conditions);

  // CKR_OBJECT_HANDLE_INVALID if there is no such record. Its body may have been altered.
  Result<Record> read(RecordNumber number);
  // False only if the record is known to be gone.
  [[nodiscard]] bool may_hold(RecordNumber number);
  // CKR_DEVICE_ERROR if some records could not be made out.
  Status check_whole();

  // Whether any other open token on this folder may be relying on a lease.
  [[nodiscard]] bool has_other_readers();
  // Makes it gone.
  void abandon();
  // Closes the files until they are next needed, if they can be opened again.
  void disconnect() noexcept;
  // Has all of the token read again.
  void forget();

 private:
  // Tells a file from what it was before it was written or replaced.
  struct Fingerprint {
    std::pair<dev_t, ino_t> identity{};
    // Sizes and times, with those of format 1's other files.
    std::array<std::int64_t, 6> version{};

    bool operator==(const Fingerprint&) const = default;
  };

  void renew();
  Status refresh();
  Status follow_file();
  Result<bool> read_file(const Fingerprint& now);
  Result<bool> convert_file();
  Status unreadable();
  void close_files();
  void forget_lost_files();
  void drop_index();
  [[nodiscard]] const File& source() const { return converted_ ? *converted_ : *file_; }

  std::atomic<Lease> lease_{Lease()};
  std::atomic<std::uint64_t> changes_ = 0;
  std::atomic<bool> gone_ = false;

  // Apart from the fields above, which every use of a key reads. Never held during a sync.
  alignas(64) std::mutex mutex_;
  const std::filesystem::path folder_;
  const std::filesystem::path path_;
  const std::shared_ptr<Complaints> complaints_;
  // The folder, on which this shows that it caches.
  std::optional<File> presence_;
  std::optional<File> file_;
  // A token of format 1 as it would be in today's, and whether objects are missing from that.
  std::optional<File> converted_;
  bool partly_converted_ = false;
  Fingerprint seen_{};
  Index index_;
  std::optional<Stamp> instance_;
  // Of the last refresh.
  Status status_;
};

}  // namespace p11emu::token
