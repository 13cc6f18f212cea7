// A burst or a request more shows as a step in the times, just past the size at which one ends.
#pragma once

#include "clients/calibrate/behaviour.h"
#include "clients/calibrate/fitting/sweep.h"
#include "emulator/profile.h"

namespace p11emu::clients {

// The host's noise can be several times a burst, but only ever adds to a time. So steps are looked
// for in a low quantile of the samples. Takes at least one.
QuickTime quick_time_of(std::vector<Duration> samples);

// The times on both sides of each edge.
SizeSweep sweep_of(const StaircaseTimings& timings);

// Sets the FIFO's depth and the cost of a burst, and the longest request and the cost of one more
// as `device.setup`, where the timings show them. `trip` is a guess at the cost of a request.
void fit_staircase(Profile& hardware, const StaircaseTimings& timings, Duration trip);

}  // namespace p11emu::clients
