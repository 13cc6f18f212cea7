#include "clients/cli/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text/text.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMeaningColumn = 30;
constexpr std::size_t kHelpWidth = 100;

std::string help_row(std::string_view name, std::string_view meaning) {
  std::string rows;
  std::string line = fmt::format("  {}", name);
  const auto break_line = [&] {
    rows += line + "\n";
    line.clear();
  };
  if (line.size() >= kMeaningColumn) {
    break_line();
  }
  for (const std::string_view word : words_of(meaning)) {
    if (line.size() + 1 + word.size() > kHelpWidth) {
      break_line();
    }
    line.resize(std::max(line.size() + 1, kMeaningColumn), ' ');
    line += word;
  }
  return rows + line + "\n";
}

// "--budget TIME", or "FILE..." for arguments that have no option in front.
std::string usage_of(const Option& option) {
  const std::string value = option.value + (option.repeats ? "..." : "");
  return is_positional(option) ? value : fmt::format("{} {}", option.name, value);
}

std::string help_row(const Option& option) {
  return help_row(usage_of(option), option.help + (option.required ? " (required)" : ""));
}

std::string help_section(std::string_view title, std::string_view rows) {
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
}

}  // namespace

std::string help_text(const Command& command, std::string_view path,
                      std::span<const Option> options) {
  std::string usage = fmt::format("{} [OPTIONS]", path);
  std::string positionals;
  std::string named;
  for (const Option& option : options) {
    if (is_positional(option)) {
      const std::string word = usage_of(option);
      usage += option.takes_the_rest ? " --" : "";
      usage += option.required ? " " + word : " [" + word + "]";
      positionals += help_row(option);
    } else {
      named += help_row(option);
    }
  }
  std::string subcommands;
  for (const Command& subcommand : command.subcommands) {
    subcommands += help_row(subcommand.name, subcommand.summary);
  }
  return fmt::format("{}\nUsage: {}{}\n{}{}{}\nExample:\n  {}\n", command.summary, usage,
                     subcommands.empty() ? "" : " [SUBCOMMAND]",
                     help_section("Arguments", positionals), help_section("Options", named),
                     help_section("Subcommands", subcommands), command.example);
}

}  // namespace p11emu::clients
