#pragma once

#include <string>
#include <string_view>

namespace p11emu::clients {

// In quotes and on one line. Bytes that are not UTF-8 are replaced.
std::string toml_string(std::string_view text);

}  // namespace p11emu::clients
