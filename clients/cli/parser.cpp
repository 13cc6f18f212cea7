#include "clients/cli/parser.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clients/cli/help.h"
#include "clients/cli/output_options.h"
#include "common/text/text.h"
#include "version.h"

namespace p11emu::clients {
namespace {

// CLI11 takes a word such as "[a,b]" for a list, and gives "{}" and "%%" meanings of its own. This
// goes in front of such words to keep them whole, and is taken off when they are stored.
constexpr char kVerbatim = '\x01';

// Last first, as CLI11 wants them.
std::vector<std::string> words_to_parse(int argc, const char* const* argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  bool follows_dashes = false;
  for (std::string& word : words) {
    if (follows_dashes || word.starts_with('[') || word.starts_with(kVerbatim) || word == "{}" ||
        word == "%%") {
      word.insert(0, 1, kVerbatim);
    }
    follows_dashes = follows_dashes || word == "--";
  }
  std::ranges::reverse(words);
  return words;
}

void declare(CLI::App& app, const Option& option) {
  if (option.value.empty()) {
    app.add_flag_callback(
           option.name, [option] { option.store(""); }, option.help)
        ->disable_flag_override();
    return;
  }
  const auto store_all = [option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) {
        option.store(value.substr(value.starts_with(kVerbatim) ? 1 : 0));
      }
    } catch (const std::exception& error) {
      throw UsageError(fmt::format("{}: {}", option.name, error.what()));
    }
    return true;
  };
  CLI::Option* declared = app.add_option(option.name, store_all, option.help)
                              ->type_name(option.value)
                              ->required(option.required);
  if (option.takes_the_rest) {
    app.positionals_at_end();
  }
  if (option.repeats) {
    declared->expected(1, -1)->allow_extra_args(declared->get_positional())->take_all();
  }
}

void declare(CLI::App& app, const Command& command, OutputSettings& output) {
  app.require_subcommand(0, 1);
  for (const Option& option : with_output_options(command, output)) {
    declare(app, option);
  }
  for (const Command& subcommand : command.subcommands) {
    declare(*app.add_subcommand(subcommand.name, subcommand.summary), subcommand, output);
  }
}

struct Choice {
  const Command* command;
  // As typed: "p11emu bench dual".
  std::string path;
};

Choice chosen(const CLI::App& app, const Choice& so_far) {
  for (const Command& subcommand : so_far.command->subcommands) {
    if (app.got_subcommand(subcommand.name)) {
      return chosen(*app.get_subcommand(subcommand.name),
                    {&subcommand, so_far.path + " " + subcommand.name});
    }
  }
  return so_far;
}

int print_help(const Command& root, const Choice& choice) {
  OutputSettings unused;
  std::vector<Option> options = with_output_options(*choice.command, unused);
  if (choice.command == &root) {
    options.push_back({.name = "--version", .help = "Print the version and exit"});
  }
  fmt::print("{}", help_text(*choice.command, choice.path, options));
  return kExitSuccess;
}

int fail(int status, const std::string& message) {
  fmt::print(stderr, "p11emu: {}\n", on_one_line(message));
  return status;
}

std::string command_names(const Command& group) {
  std::vector<std::string> names;
  std::ranges::transform(group.subcommands, std::back_inserter(names), &Command::name);
  return fmt::format("{}", fmt::join(names, ", "));
}

int run(const Command& command, const OutputSettings& output) {
  if (!command.run) {
    throw UsageError("name a command: " + command_names(command));
  }
  return command.run(Output(output));
}

}  // namespace

int run_command_line(const Command& root, int argc, const char* const* argv) {
  CLI::App app(root.summary, root.name);
  app.set_version_flag("--version", fmt::format("{} {}", root.name, kVersion));
  OutputSettings output;
  declare(app, root, output);

  const auto choice = [&] { return chosen(app, {&root, root.name}); };
  const auto misused = [&](const std::exception& error) {
    return fail(kExitUsage, fmt::format("{} (see '{} --help')", error.what(), choice().path));
  };
  try {
    app.parse(words_to_parse(argc, argv));
    return run(*choice().command, output);
  } catch (const CLI::CallForHelp&) {
    return print_help(root, choice());
  } catch (const CLI::Success& version) {
    return app.exit(version);
  } catch (const CLI::ExtrasError& error) {
    if (const auto extras = app.remaining(/*recurse=*/true);
        !choice().command->run && !extras.empty() && !extras.front().starts_with('-')) {
      return misused(UsageError(fmt::format("\"{}\" is not a command; choose from {}",
                                            extras.front(), command_names(*choice().command))));
    }
    return misused(
        UsageError(fmt::format("{}; try it as in: {}", error.what(), choice().command->example)));
  } catch (const CLI::ParseError& error) {
    return misused(error);
  } catch (const UsageError& error) {
    return misused(error);
  } catch (const std::exception& error) {
    return fail(kExitFailure, error.what());
  }
}

}  // namespace p11emu::clients
