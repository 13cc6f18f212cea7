#pragma once

#include <filesystem>

#include "clients/process/scratch_folder.h"

namespace p11emu::clients {

// Registers a module with p11-kit for this process's children alone. p11-kit has no variable for
// that, but reads $XDG_CONFIG_HOME, so they get one of links to the user's with one more file.
class P11KitConfig {
 public:
  // Throws for root, for whom p11-kit reads no such folder.
  explicit P11KitConfig(const std::filesystem::path& module);
  P11KitConfig(const P11KitConfig&) = delete;
  P11KitConfig& operator=(const P11KitConfig&) = delete;
  // Copies what the children saved beside the links to the user's own folder.
  ~P11KitConfig();

 private:
  std::filesystem::path users_;
  ScratchFolder links_;
};

}  // namespace p11emu::clients
