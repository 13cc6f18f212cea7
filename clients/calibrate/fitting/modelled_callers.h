// Several callers on a profile's schedule, with no clock.
#pragma once

#include <vector>

#include "clients/calibrate/timing/load_meter.h"
#include "emulator/profile.h"

namespace p11emu::clients {

// Each caller repeats the calls for `length`, or `most_of_each` times if that is sooner. At least
// one of the calls must compute something.
LoadRun run_callers(const Profile& profile, const std::vector<Call>& calls, std::size_t callers,
                    Duration length = Duration::max(), std::size_t most_of_each = 24);

}  // namespace p11emu::clients
