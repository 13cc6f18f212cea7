#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace p11emu::clients {

// An empty folder in the temporary one, for its owner only. It goes with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = absolute(std::filesystem::temp_directory_path()) / "p11emu-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(),
                              "cannot make " + name + " (see TMPDIR)");
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace p11emu::clients
