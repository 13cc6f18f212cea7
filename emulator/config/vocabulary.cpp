#include "emulator/config/vocabulary.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <locale>

#include "emulator/quantity.h"
#include "emulator/text.h"

namespace p11emu {
namespace {

// They run while the module has no device.
constexpr auto kOutOfReach = std::to_array<std::string_view>(
    {"C_Initialize", "C_Finalize", "C_GetFunctionList", "C_GetInterfaceList", "C_GetInterface"});

}  // namespace

std::bitset<256> Vocabulary::parse_functions(const std::string& glob) const {
  std::bitset<256> matches;
  bool is_a_function = false;
  for (std::size_t id = 0; id < functions.size(); ++id) {
    if (fnmatch(glob.c_str(), std::string(functions[id]).c_str(), FNM_CASEFOLD) == 0) {
      matches[id] = std::ranges::count(kOutOfReach, functions[id]) == 0;
      is_a_function = true;
    }
  }
  if (matches.none()) {
    throw BadQuantity(fmt::format("expected a function {}, found {}",
                                  is_a_function
                                      ? "that is called between C_Initialize and C_Finalize"
                                      : R"(such as "C_Sign" or a glob such as "C_Find*")",
                                  in_quotes(glob)));
  }
  return matches;
}

std::uint64_t Vocabulary::parse_error_code(std::string_view text) const {
  std::string name(trimmed(text));
  std::ranges::transform(name, name.begin(),
                         [](char letter) { return std::toupper(letter, std::locale::classic()); });
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(name.c_str(), &end, 0);
  const std::uint64_t code = *end == '\0' ? number : find_code(name).value_or(0);
  if (code == 0 || code > UINT32_MAX) {
    throw BadQuantity(
        fmt::format(R"(expected an error such as "CKR_DEVICE_ERROR", or its number, found {})",
                    in_quotes(text)));
  }
  return code;
}

}  // namespace p11emu
