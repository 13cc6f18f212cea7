#pragma once

#include "clients/cli/command.h"

namespace p11emu::clients {

// The command's own options, and then --format and --html where it takes them.
std::vector<Option> with_output_options(const Command& command, OutputSettings& output);

}  // namespace p11emu::clients
