#pragma once

#include <string>
#include <string_view>

namespace p11emu {

// What to say of a name that Algorithm::find does not know, in a profile or on a command line.
std::string unknown_algorithm(std::string_view name);

}  // namespace p11emu
