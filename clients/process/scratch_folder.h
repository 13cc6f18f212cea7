#pragma once

#include <filesystem>
#include <optional>

#include "clients/process/forked_process.h"

namespace p11emu::clients {

// An empty folder in the temporary one, for its owner only. It goes with all that it holds, even
// if a signal ends the process: a second process, the janitor, waits to remove it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // For a signal handler. It has the folders removed, and then lets the signal end the process.
  static void remove_all_and_die(int signal);

 private:
  std::filesystem::path path_;
  std::optional<ForkedProcess> janitor_;
};

}  // namespace p11emu::clients
