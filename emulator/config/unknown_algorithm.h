#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/cryptoki/algorithm.h"

namespace p11emu {

// What to say of a name that Algorithm::find does not know, in a profile or on a command line.
std::string unknown_algorithm(std::string_view name,
                              const std::vector<Algorithm>& choices = Algorithm::all());

}  // namespace p11emu
