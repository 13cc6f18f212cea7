#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace p11emu {

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
// In lower case and without hyphens or underscores, so that "SHA-256" and "sha256" compare equal.
std::string without_separators(std::string_view name);
std::string_view trimmed(std::string_view text);
// The parts are trimmed. Empty text has one, which is empty.
std::vector<std::string> split(std::string_view text, std::string_view separator);
// The pieces between runs of any of `separators`.
std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = " \t");
void replace_all(std::string& text, std::string_view from, std::string_view to);
// Empty unless all of `text` is a finite number, with a point if it has decimals.
std::optional<double> plain_number(std::string_view text);

// Replaces control characters, so that text can neither break a line nor command a terminal.
std::string on_one_line(std::string_view text);

// In quotes, with line breaks escaped and a long text cut, for a one-line message.
std::string in_quotes(std::string_view text);

// The name that begins with `text`, or else takes the fewest edits to reach, in any letter case.
std::string nearest_name(std::string_view text, const std::vector<std::string>& names);

}  // namespace p11emu
