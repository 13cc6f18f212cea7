// The steps of `calibrate` by themselves, and with less patience. `survey` prints a profile, and
// `price` the notes of timing SHA-384.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clients/calibrate/survey/survey.h"
#include "clients/calibrate/timing/pricing_run.h"
#include "clients/cli/option_values.h"
#include "clients/cli/parser.h"

int main(int argc, char** argv) {
  using namespace p11emu;
  using namespace p11emu::clients;
  Target target;
  SurveyOptions options;
  Duration length = std::chrono::hours(1);
  Command survey{.name = "survey", .options = target_options(target, /*takes_several_keys=*/true)};
  survey.options.insert(
      survey.options.end(),
      {{"--token-objects", "", "", [&](const std::string&) { target.token_objects = true; }},
       {"--budget", "TIME", "", [&](const std::string& text) { length = parse_lasting(text); }},
       {"--patience", "TIME", "",
        [&](const std::string& text) { options.patience = parse_lasting(text); }}});
  survey.run = [&](const Output& /*output*/) {
    Connection connection(target, Opening::kLater);
    spend_budgets_on_interrupt();
    options.keys = target.keys;
    RealClock clock;
    const Instant start = clock.now();
    const Survey found = survey_module(connection, options, Budget(clock, length));
    fmt::print(stderr, "{:.2f} s, {} probes, {} rules\n", to_seconds(clock.now() - start),
               found.probes, found.rules);
    fmt::print("format = 1\n# Left out: {}\n# {}\n{}", fmt::join(found.left_out, " "),
               fmt::join(found.not_learned, "\n# "), found.toml);
    return was_interrupted() ? kExitInterrupted : kExitSuccess;
  };
  Command price{.name = "price", .options = target_options(target)};
  price.run = [&](const Output& /*output*/) {
    Connection connection(target, Opening::kLater);
    Selection selection;
    selection.add("sha384");
    const PricingRun run =
        run_pricing(connection, {}, selection, std::chrono::seconds(4), std::chrono::seconds(2));
    fmt::print("{}\n", fmt::join(run.found.samples.notes, "\n"));
    return kExitSuccess;
  };
  return run_command_line({.name = "p11emu_survey", .subcommands = {survey, price}}, argc, argv);
}
