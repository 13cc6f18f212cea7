#include "clients/cli/option_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "clients/cli/command.h"
#include "common/text/quantity.h"
#include "common/text/text.h"

namespace p11emu::clients {

Duration parse_lasting(const std::string& text) {
  const Duration time = parse_duration(text);
  if (time <= Duration::zero()) {
    throw UsageError(fmt::format("expected a time above zero, found {}", in_quotes(text)));
  }
  return time;
}

std::uint64_t parse_whole_number(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
  const char* end = digits.data() + digits.size();
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end) {
    throw UsageError(fmt::format("expected a whole number, found {}", in_quotes(text)));
  }
  return number;
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t count = parse_whole_number(trimmed(text));
  if (count < least || count > most) {
    throw UsageError(fmt::format("expected {} to {}, found {}", least, most, count));
  }
  return count;
}

void add_profiles(std::vector<std::string>& profiles, const std::string& list) {
  std::error_code unknown;
  if (list.empty() || std::filesystem::exists(list, unknown)) {
    profiles.push_back(list);
    return;
  }
  for (std::string& name : split(list, ",")) {
    if (trimmed(name).empty()) {
      throw UsageError(
          fmt::format("a name is missing in {}; write the list without spaces", in_quotes(list)));
    }
    profiles.push_back(std::move(name));
  }
}

Override parse_override(std::string_view text) {
  const std::size_t equals = text.find('=');
  const Override change{std::string(trimmed(text.substr(0, equals))),
                        std::string(equals == text.npos ? "" : trimmed(text.substr(equals + 1)))};
  if (change.key.empty() || change.value.empty()) {
    throw UsageError(fmt::format("expected KEY=VALUE, found {}", in_quotes(text)));
  }
  return change;
}

}  // namespace p11emu::clients
