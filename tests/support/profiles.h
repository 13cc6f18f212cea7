#pragma once

#include "emulator/config/profile_reader.h"
#include "provider/cryptoki/names.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {

inline Vocabulary vocabulary() { return {function_names(), find_return_value}; }

inline Profile profile_from(std::string_view toml) {
  const Sandbox sandbox;
  return load_profile(sandbox.write("profile.toml", toml).string(), vocabulary());
}

}  // namespace p11emu::test
