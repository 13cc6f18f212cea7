// The few things that the store needs from the file system besides SQLite.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <memory>

#include "provider/interface/status.h"

namespace p11emu::token {

// The return value that stands for an errno.
Status file_failure(int error);

class File {
 public:
  // A file that `flags` creates is for its owner only.
  static Result<File> open(const std::filesystem::path& path, int flags);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Waits for LOCK_SH or LOCK_EX. The kernel releases the lock of a process that dies.
  Status lock(int how) const;
  void unlock() const;

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

// A number in a mapped file, by which processes tell each other that what they have cached may
// be out of date. Only a change matters, never the value.
class ChangeCounter {
 public:
  static Result<ChangeCounter> map(const std::filesystem::path& path);

  [[nodiscard]] std::uint64_t value() const { return count_->load(std::memory_order_acquire); }
  void advance() const { count_->fetch_add(1); }
  // Whether `path` still names the mapped file.
  [[nodiscard]] bool is_at(const std::filesystem::path& path) const;

 private:
  struct Unmap {
    void operator()(std::atomic<std::uint64_t>* count) const;
  };

  ChangeCounter(std::atomic<std::uint64_t>* count, ino_t inode) : count_(count), inode_(inode) {}

  std::unique_ptr<std::atomic<std::uint64_t>, Unmap> count_;
  ino_t inode_;
};

}  // namespace p11emu::token
