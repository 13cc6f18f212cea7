#pragma once

#include <optional>
#include <vector>

#include "clients/cli/command.h"
#include "emulator/call.h"

namespace p11emu::clients {

// One single-part operation, as a command line names it.
struct OneOperation {
  std::optional<Algorithm> algorithm;
  std::optional<ByteCount> bytes;
  // 0 for the usual size.
  std::uint32_t key_bits = 0;

  // --algorithm, --bytes and --key-bits. They keep a reference to this.
  std::vector<Option> options(bool is_required);
  // Throws UsageError if the three do not fit together.
  [[nodiscard]] std::vector<Call> calls() const;
};

}  // namespace p11emu::clients
