// Tells the engines from the round trip: callers overlap on the way, but queue at an engine.
#pragma once

#include <span>

#include "clients/calibrate/module_timings.h"
#include "emulator/profile.h"

namespace p11emu::clients {

struct Sharing {
  std::uint32_t engines = 1;
  // The part of each request that occupies nothing.
  Duration round_trip{};
  // Unlimited unless the bus is what callers queue for.
  ByteRate bus;
};

// The simplest sharing that explains the loads, with a round trip between the two bounds. A bus
// whose bandwidth `hardware` has is kept. Where the host held back only some of the loads, those
// count as the least that the device can do.
Sharing fit_sharing(Profile hardware, std::span<const LoadTiming> timings, Duration shortest_trip,
                    Duration longest_trip);

}  // namespace p11emu::clients
