#include "clients/cli/command.h"

#include <fmt/core.h>

#include <charconv>

namespace p11emu::clients {

std::uint64_t parse_whole_number(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
  const char* end = digits.data() + digits.size();
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end) {
    throw UsageError(fmt::format("expected a whole number, found \"{}\"", text));
  }
  return number;
}

}  // namespace p11emu::clients
