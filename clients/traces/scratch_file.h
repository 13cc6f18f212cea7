#pragma once

#include <unistd.h>

#include <filesystem>

namespace p11emu::clients {

// An empty file in the temporary folder, for its owner only, until this goes.
class ScratchFile {
 public:
  ScratchFile() {
    std::string name = absolute(std::filesystem::temp_directory_path()) / "p11emu-trace-XXXXXX";
    const int descriptor = mkstemp(name.data());
    if (descriptor < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make " + name);
    }
    close(descriptor);
    path_ = name;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace p11emu::clients
