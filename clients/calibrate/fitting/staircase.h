#pragma once

#include "clients/calibrate/behaviour.h"
#include "emulator/profile.h"

namespace p11emu::clients {

// Sets the FIFO's depth and the cost of a burst, and the longest request and the cost of one more
// as `device.setup`, where the timings show them. `trip` is a guess at the cost of a request.
void fit_staircase(Profile& hardware, const StaircaseTimings& timings, Duration trip);

}  // namespace p11emu::clients
