// Up to the FIFO's depth, moving and computing add up; beyond it they overlap. The bend between the
// two shows the share of each.
#pragma once

#include "clients/calibrate/fitting/sweep.h"
#include "emulator/profile.h"

namespace p11emu::clients {

// The bus's bandwidth, for `hardware` that has a FIFO. Unlimited if the sweeps do not show it.
ByteRate bus_in_pipeline(Profile hardware, std::span<const SizeSweep> sweeps);

}  // namespace p11emu::clients
