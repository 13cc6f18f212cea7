#pragma once

#include "clients/traces/recording.h"

namespace p11emu::clients {

struct TraceSummary {
  Report report;
  std::uint64_t requests = 0;
  // The calls to which a fault gave their result.
  std::uint64_t injected_errors = 0;
  // Whether the program asked for the slots, and then tried none or could open a session in none.
  bool found_no_token = false;
};

// What the recorded program did, and where its time went.
TraceSummary summarise(const Recording& recording);

}  // namespace p11emu::clients
