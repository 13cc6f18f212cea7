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

std::string as_typed(const std::string& word) {
  return word.substr(word.starts_with(kVerbatim) ? 1 : 0);
}

// Last first, as CLI11 wants them.
std::vector<std::string> words_to_parse(int argc, const char* const* argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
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
        option.store(as_typed(value));
      }
    } catch (const std::exception& error) {
      throw UsageError(fmt::format("{}: {}", option.name, error.what()));
    }
    return true;
  };
  // Its messages then call an argument what --help calls it.
  const std::string& name = is_positional(option) ? option.value : option.name;
  CLI::Option* declared = app.add_option(name, store_all, option.help)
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

std::vector<Option> options_to_show(const Command& root, const Command& command) {
  OutputSettings unused;
  std::vector<Option> options = with_output_options(command, unused);
  if (&command == &root) {
    options.push_back({.name = "--version", .help = "Print the version and exit"});
  }
  options.push_back({.name = "-h,--help", .help = "Print this help and exit"});
  return options;
}

int fail(int status, const std::string& message) {
  fmt::print(stderr, "p11emu: {}\n", on_one_line(message));
  return status;
}

std::vector<std::string> command_names(const Command& group) {
  std::vector<std::string> names;
  std::ranges::transform(group.subcommands, std::back_inserter(names), &Command::name);
  return names;
}

// What to say of a word for which the command has no place.
std::string unexpected(const std::string& word, const Command& command,
                       const std::vector<Option>& options) {
  if (word.starts_with("--")) {
    std::vector<std::string> names;
    for (const Option& option : options) {
      if (!is_positional(option)) {
        std::ranges::move(split(option.name, ","), std::back_inserter(names));
      }
    }
    const std::string name = split(word, "=").front();
    if (std::ranges::count(names, name) == 0) {
      return fmt::format("unknown option {}; the nearest is {}", in_quotes(name),
                         nearest_name(name, names));
    }
  }
  const std::string typed = as_typed(word);
  if (!command.subcommands.empty() && !typed.starts_with('-')) {
    return fmt::format("unknown command {}; the nearest is {}", in_quotes(typed),
                       nearest_name(typed, command_names(command)));
  }
  return fmt::format("{} was not expected; try it as in: {}", in_quotes(typed), command.example);
}

// CLI11 says "--trace: 1 required FILE missing", or "--trace: At Most 1 required but received 2".
std::string in_plain_words(const CLI::ArgumentMismatch& error) {
  const std::string text = error.what();
  const std::string option(words_of(text, ": ").front());
  if (text.ends_with(" missing")) {
    return option + " needs a value";
  }
  if (text.ends_with(" flag override")) {
    return fmt::format("--{} takes no value", option);
  }
  const bool is_repeated = lower_case(text).find(": at most ") != std::string::npos;
  return is_repeated ? option + " may be given only once" : text;
}

int run(const Command& command, const OutputSettings& output) {
  if (!command.run) {
    throw UsageError(fmt::format("name a command: {}", fmt::join(command_names(command), ", ")));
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
  const auto misused = [&](const std::string& problem) {
    return fail(kExitUsage, fmt::format("{} (see '{} --help')", problem, choice().path));
  };
  const auto first_extra_or = [&](const std::exception& error) {
    const Command& command = *choice().command;
    std::vector<std::string> extras = app.remaining(/*recurse=*/true);
    std::erase(extras, "--");
    return extras.empty() ? fmt::format("{}; try it as in: {}", error.what(), command.example)
                          : unexpected(extras.front(), command, options_to_show(root, command));
  };
  try {
    app.parse(words_to_parse(argc, argv));
    return run(*choice().command, output);
  } catch (const CLI::CallForHelp&) {
    const Command& command = *choice().command;
    fmt::print("{}", help_text(command, choice().path, options_to_show(root, command)));
    return kExitSuccess;
  } catch (const CLI::Success& version) {
    return app.exit(version);
  } catch (const CLI::ExtrasError& error) {
    return misused(first_extra_or(error));
  } catch (const CLI::RequiredError& error) {
    // It may be missing only because its name was mistyped.
    return misused(first_extra_or(error));
  } catch (const CLI::ArgumentMismatch& error) {
    return misused(in_plain_words(error));
  } catch (const CLI::ParseError& error) {
    return misused(error.what());
  } catch (const UsageError& error) {
    return misused(error.what());
  } catch (const std::exception& error) {
    return fail(kExitFailure, error.what());
  }
}

}  // namespace p11emu::clients
