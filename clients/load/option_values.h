// Values of options that must lie in a range. All throw if they do not.
#pragma once

#include <cstdint>
#include <string>

#include "emulator/units.h"

namespace p11emu::clients {

// A time above zero.
Duration parse_lasting(const std::string& text);
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);

}  // namespace p11emu::clients
