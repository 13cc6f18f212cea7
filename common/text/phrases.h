// Pieces of the sentences in reports and messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace p11emu {

// "1 call", "2 calls". Without `several`, the plural is `one` and an s.
std::string counted(std::uint64_t count, std::string_view one, std::string_view several = {});

// "a", "a and b", "a, b and c".
std::string listed_in_words(std::vector<std::string> items);

}  // namespace p11emu
