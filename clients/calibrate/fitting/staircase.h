// A burst or a request more shows as a step in the times, just past the size at which one ends.
#pragma once

#include "clients/calibrate/fitting/sweep.h"
#include "clients/calibrate/module_timings.h"
#include "emulator/profile.h"

namespace p11emu::clients {

// The times on both sides of each edge.
SizeSweep sweep_of(const StaircaseTimings& timings);

// Sets the FIFO's depth and the cost of a burst, and the longest request and the cost of one more
// as `device.setup`, where the timings show them. `trip` is a guess at the cost of a request.
void fit_staircase(Profile& hardware, const StaircaseTimings& timings, Duration trip);

// Up to the FIFO's depth, moving and computing add up; beyond it they overlap. The bend between the
// two gives the bus's bandwidth, for `hardware` that has a FIFO. Unlimited if no bend shows.
ByteRate bus_in_pipeline(Profile hardware, std::span<const SizeSweep> sweeps);

}  // namespace p11emu::clients
