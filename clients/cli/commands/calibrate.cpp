#include <limits>
#include <memory>

#include "clients/calibrate/calibration.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/process/interruption.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

struct CalibrateSettings : CalibrationSettings {
  std::optional<std::filesystem::path> table;
  std::optional<std::string> twin;
};

void check_combination(const CalibrateSettings& settings) {
  const Target& target = settings.target;
  if (settings.twin &&
      (settings.table || !settings.output.empty() || !settings.algorithms.empty())) {
    throw UsageError("--verify only compares, so it takes no --output, --from or --algorithms");
  }
  if (!settings.twin && settings.output.empty()) {
    throw UsageError("--output is required, to name the profile to write");
  }
  if (settings.table && (target.module || target.profile || target.token || target.slot ||
                         !target.keys.empty() || target.token_objects)) {
    throw UsageError("give either --from or a module to measure, not both");
  }
}

int calibrate(const CalibrateSettings& settings, const Output& output) {
  check_combination(settings);
  bool falls_short = false;
  if (settings.twin) {
    const auto [report, verdict] = compare_with_twin(*settings.twin, settings);
    output.write(report);
    falls_short = verdict != verify::Match::kAlike;
  } else {
    output.write(settings.table ? calibrate_from_table(*settings.table, settings)
                                : calibrate_from_module(settings));
  }
  return was_interrupted() ? kExitInterrupted : falls_short ? kExitFailure : kExitSuccess;
}

}  // namespace

Command calibrate_command() {
  const auto settings = std::make_shared<CalibrateSettings>();
  std::vector<Option> options = {
      {"-o,--output", "FILE",
       "The profile to write; a module's samples go beside it, as NAME.samples.csv",
       store_in(settings->output)},
      {"--from", "FILE",
       "Fit the profile to a table of times: CSV, or the output of openssl speed or p11emu bench",
       store_in(settings->table)},
      {"--verify", "PROFILE",
       "Only compare the module with this twin, and exit with status 1 unless they are alike",
       store_in(settings->twin)},
      {"--token-objects", "", "Allow temporary objects on the token, which are removed again",
       [settings](const std::string& /*none*/) { settings->target.token_objects = true; }},
      {"--budget", "TIME",
       "The most time that the whole run may take (default: 60s; with --verify, 15s)",
       [settings](const std::string& text) { settings->budget = parse_lasting(text); }},
      {.name = "--algorithms",
       .value = "LIST",
       .help = "Price only these algorithms, with commas, such as sha256,aes-128-cbc,rsa-private",
       .store =
           [settings](const std::string& list) {
             const auto names = words_of(list, ", ");
             settings->algorithms.insert(settings->algorithms.end(), names.begin(), names.end());
           },
       .repeats = true},
      {"--seed", "N",
       "Choose other calls and work on which to compare the twin with its original (default: 1)",
       [settings](const std::string& text) {
         settings->seed = static_cast<std::uint32_t>(
             parse_count(text, 0, std::numeric_limits<std::uint32_t>::max()));
       }}};
  std::ranges::move(target_options(settings->target, /*takes_several_keys=*/true),
                    std::back_inserter(options));
  return {.name = "calibrate",
          .summary = "Make a twin of a real module, or fit a profile to a table of times",
          .example = "p11emu calibrate --module /usr/lib/softhsm/libsofthsm2.so -o twin.toml",
          .options = options,
          .takes_html = true,
          .run = [settings](const Output& output) { return calibrate(*settings, output); }};
}

}  // namespace p11emu::clients
