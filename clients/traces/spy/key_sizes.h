// What a spy's log gives away about the size of a key. Each function returns 0 if nothing.
#pragma once

#include "clients/traces/spy/log_reader.h"

namespace p11emu::clients {

std::uint32_t key_bits_stated_in(const SpyTemplate& attributes);

// From the length of a signature or of an RSA block.
std::uint32_t key_bits_shown_by(const Call& call);

}  // namespace p11emu::clients
