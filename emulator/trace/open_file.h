#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace p11emu {

// A descriptor of a regular file.
class OpenFile {
 public:
  // A new file is for its owner only. Throws BadTrace.
  OpenFile(const std::filesystem::path& path, int flags);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const;
  // A daemon may close descriptors that it does not know, and get their numbers for other files.
  [[nodiscard]] bool is_still_ours() const;

 private:
  int descriptor_;
  struct stat identity_ {};
};

}  // namespace p11emu
