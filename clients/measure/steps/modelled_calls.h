// The calls that prepare_on_module() makes for a step, as the emulator sees them.
#pragma once

#include <span>
#include <vector>

#include "clients/measure/steps/step.h"
#include "emulator/call.h"
#include "emulator/queueing/service.h"

namespace p11emu::clients {

// With the calls that destroy a key that it makes.
std::vector<JobCall> calls_of_step(const Step& step);

// These two are for steps that are no batch. The first leaves out the destroying, and the second
// has all calls of one step after the other.
std::vector<Call> timed_calls_of(const Step& step);
std::vector<Call> all_calls_of(std::span<const Step> steps);

}  // namespace p11emu::clients
