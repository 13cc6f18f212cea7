#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace p11emu::clients {

// "1 unit", "2 units". `many` is for a plural that is not made by adding an s.
inline std::string counted(std::uint64_t count, std::string_view one, std::string_view many = {}) {
  if (count != 1 && many.empty()) {
    return fmt::format("{} {}s", count, one);
  }
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace p11emu::clients
