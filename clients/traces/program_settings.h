// The environment of a program that is to use the module.
#pragma once

#include <string>

#include "clients/process/environment.h"

namespace p11emu::clients {

// What tells a program where the module is.
Environment::Variables module_variables();
// As P11EMU_PROFILE must have it for a program that may change its folder.
std::string profile_setting(const std::string& name_or_path);

}  // namespace p11emu::clients
