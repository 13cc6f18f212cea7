// Runs a program of the user's.
#pragma once

#include <spawn.h>

#include <csignal>
#include <string>
#include <vector>

namespace p11emu::clients {

struct Spawned {
  pid_t id = 0;
  // An errno, if it could not be started.
  int error = 0;
};

// Starts a program with this process's environment. `flags` are those of posix_spawn.
Spawned spawn(const std::vector<std::string>& command, const sigset_t& mask, int flags = 0,
              const posix_spawn_file_actions_t* files = nullptr);
std::string cannot_run(const std::vector<std::string>& command, int error);

// From its making on, signals that would end this process are held back: those that come while
// a child runs go to the child, and the rest are never acted on.
class ChildRunner {
 public:
  ChildRunner();

  struct Ending {
    // As a shell gives it: 128 plus the signal, and 126 or 127 if it could not be started.
    int status;
    bool started = true;
  };

  [[nodiscard]] Ending run(const std::vector<std::string>& command) const;

 private:
  sigset_t held_{};
  sigset_t original_mask_{};
};

}  // namespace p11emu::clients
