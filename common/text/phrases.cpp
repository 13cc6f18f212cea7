#include "common/text/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace p11emu {

std::string counted(std::uint64_t count, std::string_view one, std::string_view several) {
  if (count == 1) {
    return fmt::format("1 {}", one);
  }
  return several.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, several);
}

std::string listed_in_words(std::vector<std::string> items) {
  if (items.size() < 2) {
    return items.empty() ? "" : items.front();
  }
  const std::string last = items.back();
  items.pop_back();
  return fmt::format("{} and {}", fmt::join(items, ", "), last);
}

}  // namespace p11emu
