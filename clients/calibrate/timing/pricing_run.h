// Prices a module in a worker, so that a crash or a hang costs only what was being measured.
#pragma once

#include <chrono>
#include <optional>
#include <tuple>
#include <vector>

#include "clients/calibrate/timing/module_timer.h"
#include "common/cryptoki/statistics.h"

namespace p11emu::clients {

struct PricingRun {
  Measurements found;
  // What p11emu's own module had counted.
  std::optional<DeviceStatistics> before;
  std::optional<DeviceStatistics> after;
  Duration elapsed{};
  // For a processor.
  Duration queued{};

  auto fields() { return std::tie(found, before, after, elapsed, queued); }
};

// Closes the connection. A call is taken to hang once it is `patience` past the end; making a key
// may take that long. Throws if the module goes on crashing or hanging.
PricingRun run_pricing(Connection& connection, const std::vector<KeyUri>& keys,
                       const Selection& selection, Duration length,
                       Duration patience = std::chrono::seconds(200));

}  // namespace p11emu::clients
