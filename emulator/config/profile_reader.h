#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "emulator/config/bad_setting.h"
#include "emulator/config/vocabulary.h"
#include "emulator/profile.h"

namespace p11emu {

// There is no such profile or file. The caller adds where the name came from.
class UnknownProfile : public BadSetting {
 public:
  using BadSetting::BadSetting;
};

std::vector<std::string_view> shipped_profile_names();

// A shipped profile's name, or else the path of a TOML file, relative to `folder`.
// Throws BadSetting.
Profile load_profile(std::string_view name_or_path, const Vocabulary& vocabulary,
                     const std::filesystem::path& folder = {});

}  // namespace p11emu
