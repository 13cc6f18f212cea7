#include <fmt/core.h>

#include <array>

#include "packaging/describe/describe.h"

namespace p11emu::packaging {
namespace {

// Text that roff prints as it is, so that it can be pasted into a shell.
std::string roff(std::string_view text) {
  constexpr std::string_view kSpecial = "\\-'\"`~^\n";
  constexpr std::array kEscapes = {R"(\e)",   R"(\-)",   R"(\(aq)", R"(\(dq)",
                                   R"(\(ga)", R"(\(ti)", R"(\(ha)", "\n\\&"};
  std::string escaped = R"(\&)";
  for (const char character : text) {
    const std::size_t index = kSpecial.find(character);
    escaped += index == std::string_view::npos ? std::string(1, character) : kEscapes.at(index);
  }
  return escaped;
}

std::string paragraph(const clients::Option& option) {
  const std::string name =
      is_positional(option) ? "" : fmt::format(R"(\fB{}\fR )", roff(option.name));
  return fmt::format(".TP\n{}\\fI{}\\fR{}{}\n{}\n", name, roff(option.value),
                     option.repeats ? "..." : "", option.required ? " (required)" : "",
                     roff(option.help));
}

}  // namespace

std::string man_sections(std::span<const Entry> entries) {
  std::string text;
  for (const Entry& entry : entries) {
    text += fmt::format(".SS \"{}\"\n{}.\n", roff(entry.path), roff(entry.command->summary));
    for (const clients::Option& option : entry.options) {
      text += paragraph(option);
    }
    text += fmt::format(".PP\nExample:\n.RS\n.EX\n{}\n.EE\n.RE\n", roff(entry.command->example));
  }
  return text;
}

}  // namespace p11emu::packaging
