// A process that calls a module for the command. A crash or a hang there cannot take the command
// along.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "clients/process/forked_process.h"
#include "common/text/units.h"

namespace p11emu::clients {

// No module may be initialised when one is made, as few can be used across a fork.
class Worker {
 public:
  using Service = std::function<std::string(const std::string& question)>;

  // `set_up` runs in the new process at the first question. What its service owns is destroyed
  // there when the worker is.
  explicit Worker(const std::function<Service()>& set_up);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Empty if the process crashed, or was killed for taking longer than `patience`: it then answers
  // no more. What it throws is thrown here, as UsageError or else as std::runtime_error.
  std::optional<std::string> ask(const std::string& question, Duration patience);
  [[nodiscard]] bool has_hung() const { return has_hung_; }

  // For several that work side by side: the halves of ask(), with no limit on the time, and a way
  // to let them all begin to leave before any is destroyed.
  void begin(const std::string& question) const;
  std::optional<std::string> await_answer();
  void dismiss() const;

  [[nodiscard]] pid_t id() const { return id_; }

 private:
  void end();

  // Empty once it has ended.
  std::optional<ForkedProcess> process_;
  pid_t id_;
  bool has_hung_ = false;
};

}  // namespace p11emu::clients
