#pragma once

#include "clients/calibrate/samples.h"
#include "clients/calibrate/tables/grid.h"

namespace p11emu::clients {

// Throws BadTable.
Samples samples_in(const Grid& grid);

}  // namespace p11emu::clients
