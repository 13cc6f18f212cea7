// Makes a Call's Operation from the names that a mechanism has in profiles.
#pragma once

#include "emulator/call.h"

namespace p11emu {

// `with_public_key` is what encrypting and verifying run instead, and `hash` what a combined
// mechanism starts with. Either may be empty.
Operation operation_named(Role role, std::string_view algorithm, std::string_view with_public_key,
                          std::string_view hash);

Operation with_key_bits(Operation operation, std::uint32_t key_bits);

}  // namespace p11emu
