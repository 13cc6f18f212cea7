#pragma once

#include <cstdint>
#include <filesystem>

#include "clients/report/report.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {

// What is known of a run besides its trace.
struct RunOutcome {
  bool failed = false;
  // These two are the device's counts while the program ran.
  std::uint64_t requests = 0;
  std::uint64_t strikes = 0;
};

// The trace's summary, with advice, and with what went wrong in setting the run up.
Report run_report(const std::filesystem::path& trace, const Settings& settings,
                  const RunOutcome& outcome);

}  // namespace p11emu::clients
