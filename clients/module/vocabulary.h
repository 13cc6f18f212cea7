// Profiles, read with the standard's names for functions and return values.
#pragma once

#include "emulator/config/profile_reader.h"

namespace p11emu::clients {

Vocabulary vocabulary();

// A shipped profile or a file, as the user named it. Throws BadSetting.
Profile load_named_profile(std::string_view name_or_path);

}  // namespace p11emu::clients
