// Each command has a file here, and a line in commands.cpp.
#pragma once

#include "clients/cli/command.h"

namespace p11emu::clients {

Command all_commands();

Command bench_command();
Command explain_command();
Command profiles_command();

}  // namespace p11emu::clients
