#include "common/text/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <locale>
#include <numeric>
#include <ranges>
#include <utility>

namespace p11emu {
namespace {

// The host's locale must not matter.
const std::ctype<char>& classic_letters() {
  static const auto& letters = std::use_facet<std::ctype<char>>(std::locale::classic());
  return letters;
}

// An edit adds, drops or replaces a letter, or swaps two neighbours.
std::size_t edits_between(std::string_view typed, std::string_view name) {
  // Each row has the edits from every beginning of `typed` to one beginning of `name`.
  std::vector<std::size_t> row(typed.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  std::vector<std::size_t> before_last = row;
  for (std::size_t in_name = 0; in_name < name.size(); ++in_name) {
    before_last.swap(last);
    last.swap(row);
    row[0] = in_name + 1;
    for (std::size_t at = 0; at < typed.size(); ++at) {
      const std::size_t replaced = last[at] + (typed[at] == name[in_name] ? 0 : 1);
      row[at + 1] = std::min({replaced, last[at + 1] + 1, row[at] + 1});
      if (at > 0 && in_name > 0 && typed[at] == name[in_name - 1] &&
          typed[at - 1] == name[in_name]) {
        row[at + 1] = std::min(row[at + 1], before_last[at - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  classic_letters().tolower(lower.data(), lower.data() + lower.size());
  return lower;
}

std::string without_separators(std::string_view name) {
  std::string letters = lower_case(trimmed(name));
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(trimmed({part.begin(), part.end()}));
  }
  parts.resize(std::max<std::size_t>(parts.size(), 1));
  return parts;
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(separators); start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string replaced;
  std::size_t start = 0;
  for (std::size_t found = 0; (found = text.find(from, start)) != std::string::npos;) {
    replaced.append(text, start, found - start).append(to);
    start = found + from.size();
  }
  if (start != 0) {
    text = std::move(replaced.append(text, start));
  }
}

std::optional<double> plain_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char character) { return character < ' ' || character == '\x7f'; }, ' ');
  // U+0080 to U+009F, in UTF-8.
  for (std::size_t at = 0; at + 1 < line.size(); ++at) {
    if (line[at] == '\xc2' && static_cast<unsigned char>(line[at + 1]) >> 5 == 0b100) {
      line[at] = ' ';
      line[at + 1] = '\0';
    }
  }
  std::erase(line, '\0');
  return line;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  classic_letters().toupper(result.data(), result.data() + result.size());
  return result;
}

std::string nearest_name(std::string_view text, const std::vector<std::string>& names) {
  constexpr std::size_t kLongestCompared = 64;
  const std::string typed = lower_case(text.substr(0, kLongestCompared));
  // Who types "luna" means luna-a790, although "none" takes fewer edits.
  constexpr std::size_t kShortestBeginning = 3;
  const auto distance_to = [&](const std::string& name) {
    const std::string lower = lower_case(name);
    const bool begins_so = typed.size() >= kShortestBeginning && lower.starts_with(typed);
    return std::pair(!begins_so, edits_between(typed, lower));
  };
  const auto nearest = std::ranges::min_element(names, {}, distance_to);
  return nearest == names.end() ? std::string() : *nearest;
}

}  // namespace p11emu
