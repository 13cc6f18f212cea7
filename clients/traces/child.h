#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace p11emu::clients {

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
