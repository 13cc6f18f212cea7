// What a command declares about itself. Only parser.cpp knows the library that parses it.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "clients/report/output.h"

namespace p11emu::clients {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitInterrupted = 130;

// The command line is wrong. Any other exception means that the work failed. Both carry one line
// that names the cause and what to do next.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  // "--budget", "-o,--output", or a bare word for a positional argument.
  std::string name;
  // What --help calls the value, such as "TIME". Empty for a flag, which takes none.
  std::string value;
  std::string help;
  // Called with each value. Whatever it throws becomes a usage error that names the option.
  std::function<void(const std::string&)> store;
  bool required = false;
  bool repeats = false;
  // For a program and its arguments: every word from the first on is its own, even without "--".
  bool takes_the_rest = false;
};

inline bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

// An Option::store that keeps the text as it is.
template <class Text>
auto store_in(Text& target) {
  return [&target](const std::string& value) { target = value; };
}

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  // Every command takes --format as well.
  std::vector<Option> options;
  bool takes_html = false;
  // Returns the exit status. Empty for a command that only groups its subcommands.
  std::function<int(const Output&)> run;
  std::vector<Command> subcommands;
};

}  // namespace p11emu::clients
