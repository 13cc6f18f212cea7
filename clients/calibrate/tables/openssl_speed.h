#pragma once

#include <string_view>

#include "clients/calibrate/samples.h"

namespace p11emu::clients {

// The results of `openssl speed` anywhere in `text`; there may be none. Throws BadTable.
Samples samples_in_speed_output(std::string_view text);

}  // namespace p11emu::clients
