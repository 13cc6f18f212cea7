#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "clients/process/descriptor.h"
#include "clients/process/forked_process.h"

namespace p11emu::clients {

// A process between this one and a command. It adopts whatever the command leaves behind, daemons
// too, and ends it all when the command ends, when it is told to, or when this process dies.
class Keeper {
 public:
  struct Account {
    // An errno, if the command could not be started.
    int start_error = 0;
    // If not, it was stopped.
    bool ended_by_itself = false;
    int wait_status = 0;
    bool left_processes = false;
  };

  // The command has no terminal. It reads `input.reader`, and has `mask` as its blocked signals.
  Keeper(const std::vector<std::string>& command, const Pipe& input, int output,
         const sigset_t& mask);

  // It can be read once all has ended.
  [[nodiscard]] int descriptor() const { return process_.channel().descriptor(); }
  // Does not wait.
  void stop() const { process_.dismiss(); }
  // Waits.
  [[nodiscard]] Account account() const;

 private:
  ForkedProcess process_;
};

}  // namespace p11emu::clients
