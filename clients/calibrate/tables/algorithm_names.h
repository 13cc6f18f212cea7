#pragma once

#include <optional>
#include <string_view>

#include "emulator/algorithm.h"

namespace p11emu::clients {

// By its name in profiles, or by one that OpenSSL prints, such as "des ede3" or "hmac(md5)".
std::optional<Algorithm> find_published_algorithm(std::string_view name);

}  // namespace p11emu::clients
