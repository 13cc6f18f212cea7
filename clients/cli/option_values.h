// Values of options. Each throws if its text is not what it reads.
#pragma once

#include <cstdint>
#include <string>

#include "common/text/units.h"
#include "emulator/config/profile_reader.h"

namespace p11emu::clients {

// A time above zero.
Duration parse_lasting(const std::string& text);
// A decimal or 0x number.
std::uint64_t parse_whole_number(std::string_view text);
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
// "P,Q", or the name of one file, which may hold a comma.
void add_profiles(std::vector<std::string>& profiles, const std::string& list);
// "KEY=VALUE".
Override parse_override(std::string_view text);

}  // namespace p11emu::clients
