// The standard's names, handed in because this folder knows no PKCS#11.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace p11emu {

// From provider/cryptoki/names.h: {function_names(), find_return_value}.
struct Vocabulary {
  std::span<const std::string_view> functions;
  std::optional<std::uint64_t> (*find_code)(std::string_view name);

  // Both throw BadQuantity, like the parsers of quantity.h.
  [[nodiscard]] std::bitset<256> parse_functions(const std::string& glob) const;
  // An error's name or number.
  [[nodiscard]] std::uint64_t parse_error_code(std::string_view text) const;
};

}  // namespace p11emu
