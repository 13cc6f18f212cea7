#pragma once

#include "clients/cli/command.h"

namespace p11emu::clients {

// Runs the subcommand of `root` that the arguments name, and returns the exit status. A failure
// is printed as one line on standard error.
int run_command_line(const Command& root, int argc, const char* const* argv);

}  // namespace p11emu::clients
