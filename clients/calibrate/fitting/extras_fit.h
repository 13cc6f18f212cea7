// The prices that sweeps do not give. Each takes a fit whose sweeps have been priced.
#pragma once

#include "clients/calibrate/fitting/device_fit.h"

namespace p11emu::clients {

// Management calls, with what token objects and the number of objects add to them.
void fit_calls(DeviceFit& fit, const ModuleTimings& seen);
// Wrapping, and what unwrapping and deriving add to their algorithms.
void fit_key_calls(DeviceFit& fit, const ModuleTimings& seen);
void fit_token_keys(DeviceFit& fit, const ModuleTimings& seen);
// Gives a spread to whatever the device's jitter does not describe. It may be done again.
void fit_tails(DeviceFit& fit, const ModuleTimings& seen);

// The timing that an algorithm's tail is taken from, if the jitter will not do; otherwise null.
const OperationTiming* with_own_tail(Algorithm algorithm, const Profile& profile,
                                     const ModuleTimings& seen);

}  // namespace p11emu::clients
