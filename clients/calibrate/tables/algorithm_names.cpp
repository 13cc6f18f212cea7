#include "clients/calibrate/tables/algorithm_names.h"

#include <algorithm>
#include <array>
#include <string>

#include "clients/calibrate/tables/text.h"
#include "emulator/text.h"

namespace p11emu::clients {
namespace {

// Beginnings of names without their punctuation, and what profiles have in their place.
constexpr auto kBeginnings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"desede3cbc", "des3cbc"},
    {"desede3ecb", "des3ecb"},
    // The classic speed test of that name runs in CBC mode.
    {"desede3", "des3cbc"},
    {"3des", "des3"},
    {"idaes", "aes"},
    {"sha2224", "sha224"},
    {"sha2256", "sha256"},
    {"sha2384", "sha384"},
    {"sha2512", "sha512"},
    {"cmacaes128cbc", "aescmac"},
    {"rand", "random"},
});

}  // namespace

std::optional<Algorithm> find_published_algorithm(std::string_view name) {
  std::string letters;
  for (const std::string_view word : words_of(name, " \t-_()/")) {
    letters += lower_case(word);
  }
  if (const auto algorithm = Algorithm::find(letters)) {
    return algorithm;
  }
  const auto* row = std::ranges::find_if(
      kBeginnings, [&](const auto& each) { return letters.starts_with(each.first); });
  if (row == kBeginnings.end()) {
    return std::nullopt;
  }
  return Algorithm::find(letters.replace(0, row->first.size(), row->second));
}

}  // namespace p11emu::clients
