// For running p11emu's module for the command's own ends.
#pragma once

#include "clients/process/environment.h"

namespace p11emu::clients {

// The `chosen` variables, no other P11EMU_* variable, and no config file.
Environment::Variables only_settings(Environment::Variables chosen);

}  // namespace p11emu::clients
