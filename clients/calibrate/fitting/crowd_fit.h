// Holds a fit to the throughput of mixed work, which loads of one kind cannot tell.
#pragma once

#include "clients/calibrate/fitting/device_fit.h"

namespace p11emu::clients {

// If the fit gets the mix wrong, all work comes to share one kind of engine, and each algorithm
// holds it for as much of its time as its own crowd shows. Returns whether that was so.
bool fit_crowds(DeviceFit& fit, const ModuleTimings& seen);

}  // namespace p11emu::clients
