#include "emulator/config/unknown_algorithm.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "common/text/text.h"

namespace p11emu {
namespace {

// The other algorithms are named by their use, and RSA by the half of the key.
constexpr auto kUsesOfRsa = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"rsa-sign", "rsa-private"},
    {"rsa-decrypt", "rsa-private"},
    {"rsa-verify", "rsa-public"},
    {"rsa-encrypt", "rsa-public"},
});

std::string_view meant_by(std::string_view name) {
  for (const auto& [use, algorithm] : kUsesOfRsa) {
    if (lower_case(name) == use) {
      return algorithm;
    }
  }
  return name;
}

}  // namespace

std::string unknown_algorithm(std::string_view name, const std::vector<Algorithm>& choices) {
  std::vector<std::string> names;
  for (const Algorithm each : choices) {
    names.emplace_back(each.name());
  }
  return fmt::format(
      "unknown algorithm {}; the nearest is {}, and 'p11emu profiles --algorithms' lists them all",
      in_quotes(name), nearest_name(meant_by(name), names));
}

}  // namespace p11emu
