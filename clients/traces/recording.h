#pragma once

#include <memory>
#include <optional>

#include "clients/report/report.h"
#include "emulator/trace/trace.h"

namespace p11emu::clients {

// The name of a process of `p11emu token`, which stands in for a vendor's own tools.
inline constexpr const char* kTokenToolName = "p11emu token";

// False for `p11emu token`, whose calls are not the program's.
inline bool is_of_the_program(const TracedProcess& process) {
  return process.name != kTokenToolName;
}

// A trace or a log of pkcs11-spy, ready to be read.
struct Recording {
  std::unique_ptr<Trace> trace;
  // For messages.
  std::filesystem::path name;
  // A log has no durations.
  bool is_spy_log = false;
  // Whether it is a log of several threads that does not name them.
  bool mixes_threads = false;
  bool assumes_key_sizes = false;
  // What had to be assumed.
  std::vector<std::string> notes;

  // `calls`, `processes`, `threads` and `warning`.
  [[nodiscard]] std::vector<Fact> facts() const;
};

// "-" is standard input. Warns on standard error if calls are missing. Throws std::runtime_error.
// With a token folder, it has only the calls of the processes that used that one.
Recording open_recording(const std::filesystem::path& path,
                         const std::optional<std::filesystem::path>& token_dir = {});

}  // namespace p11emu::clients
