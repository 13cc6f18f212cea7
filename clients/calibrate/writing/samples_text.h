#pragma once

#include <span>
#include <string>

#include "clients/calibrate/samples.h"

namespace p11emu::clients {

// As CSV that read_table() reads.
std::string samples_text(std::span<const Sample> samples);

}  // namespace p11emu::clients
