#pragma once

#include <memory>

#include "clients/report/report.h"
#include "emulator/trace/trace.h"

namespace p11emu::clients {

// A trace or a log of pkcs11-spy, ready to be read.
struct Recording {
  std::unique_ptr<Trace> trace;
  // A log has no durations.
  bool is_spy_log = false;
  // What had to be assumed.
  std::vector<std::string> notes;

  // `calls`, `processes`, `threads` and `warning`.
  [[nodiscard]] std::vector<Fact> facts() const;
};

// Warns on standard error if calls are missing. Throws std::runtime_error.
Recording open_recording(const std::filesystem::path& path);

}  // namespace p11emu::clients
