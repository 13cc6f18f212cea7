#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/traces/check/check_report.h"
#include "clients/traces/check/command_check.h"
#include "clients/traces/check/trace_check.h"

namespace p11emu::clients {
namespace {

struct CheckRequest {
  std::vector<std::string> profiles;
  std::optional<std::string> trace;
  CommandToCheck command;
  bool shows_output = false;
  std::optional<std::filesystem::path> junit;
};

int run_check(const CheckRequest& request, const Output& output) {
  const CommandToCheck& command = request.command;
  if (request.trace.has_value() != command.words.empty()) {
    throw UsageError("give either a command after --, or --trace FILE");
  }
  if (request.trace &&
      (command.timeout || command.keep || command.p11_kit || request.shows_output)) {
    throw UsageError(
        "--timeout, --show-output, --keep and --p11-kit are for a command, not --trace");
  }
  std::optional<MarkupFile> junit;
  if (request.junit) {
    junit.emplace(*request.junit, MarkupFile::kJunit);
  }
  std::vector<CheckedDevice> devices = devices_to_check(request.profiles);
  const Check check = request.trace
                          ? check_trace(open_recording(*request.trace), std::move(devices))
                          : check_by_running(command, std::move(devices));
  if (junit) {
    junit->write(render_junit(check_suites(check, request.shows_output)));
  }
  output.write(check_report(check, request.shows_output));
  if (const auto failure = check.failure()) {
    throw std::runtime_error(*failure);
  }
  return kExitSuccess;
}

}  // namespace

Command check_command() {
  using Text = const std::string&;
  const auto request = std::make_shared<CheckRequest>();
  return {
      .name = "check",
      .summary = "Find the devices that a program runs on, and what must change for the others",
      .example = "p11emu check --profile yubihsm2,aws-cloudhsm --junit check.xml -- ./my-tests",
      .options =
          {{"--profile", "NAMES",
            "Check these devices, and exit with status 1 unless the program runs on them all "
            "(default: try every shipped profile that has rules)",
            [request](Text list) { add_profiles(request->profiles, list); },
            /*required=*/false, /*repeats=*/true},
           {"--trace", "FILE",
            "Check a trace or a log of pkcs11-spy, in place of running a program",
            store_in(request->trace)},
           {"--timeout", "TIME",
            "End a run that takes longer than this (default: 30min for the first run; for the "
            "others, a minute more than five times what it took)",
            [request](Text time) { request->command.timeout = parse_lasting(time); }},
           {"--show-output", "", "Show the end of the output of each run that fails",
            [request](Text /*flag*/) { request->shows_output = true; }},
           {"--keep", "FOLDER", "Save each run's trace and output in this folder",
            store_in(request->command.keep)},
           {"--p11-kit", "", "Register the module with p11-kit for these runs, which GnuTLS needs",
            [request](Text /*flag*/) { request->command.p11_kit = true; }},
           {"--junit", "FILE", "Also write the verdicts as JUnit XML", store_in(request->junit)},
           {"command", "COMMAND",
            "The program and its arguments, after --. It must be repeatable: each run gets a copy "
            "of the tokens, but not of other files",
            [request](Text word) { request->command.words.push_back(word); },
            /*required=*/false, /*repeats=*/true, /*takes_the_rest=*/true}},
      .takes_html = true,
      .run = [request](const Output& output) { return run_check(*request, output); }};
}

}  // namespace p11emu::clients
