#include "emulator/config/unknown_algorithm.h"

#include <fmt/core.h>

#include "common/text/text.h"

namespace p11emu {

std::string unknown_algorithm(std::string_view name, const std::vector<Algorithm>& choices) {
  std::vector<std::string> names;
  for (const Algorithm each : choices) {
    names.emplace_back(each.name());
  }
  return fmt::format(
      "unknown algorithm {}; the nearest is {}, and 'p11emu profiles --algorithms' lists them all",
      in_quotes(name), nearest_name(name, names));
}

}  // namespace p11emu
