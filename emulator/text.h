#pragma once

#include <string>
#include <string_view>

namespace p11emu {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// In quotes, with line breaks escaped and a long text cut, for a one-line message.
std::string in_quotes(std::string_view text);

}  // namespace p11emu
