#include "clients/calibrate/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "clients/calibrate/output/destination.h"
#include "clients/calibrate/output/fit_report.h"
#include "clients/calibrate/output/profile_text.h"
#include "clients/calibrate/survey/survey.h"
#include "clients/calibrate/tables/algorithm_names.h"
#include "clients/calibrate/tables/read_table.h"
#include "clients/calibrate/timing/pricing_run.h"
#include "clients/calibrate/verify/verdict.h"
#include "clients/calibrate/verify/verification_report.h"
#include "clients/measure/host_limits.h"
#include "common/text/text.h"
#include "emulator/config/profile_reader.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;
using verify::add_no_verification;
using verify::verify_twin;
using namespace std::chrono_literals;

constexpr Duration kUsualBudget = 60s;
constexpr Duration kUsualComparison = 15s;
// Without prices there is no profile, so they have the first claim on this much of a budget.
constexpr Duration kPricesFirst = 2s;
// Of the rest. What the survey does not need goes to the prices.
constexpr double kShareForSurvey = 0.25;
constexpr double kShareForComparing = 0.25;
constexpr Duration kShortestComparison = 500ms;
// Kept back from a budget for fitting and writing, and for ending the other processes.
constexpr double kShareForEnding = 0.05;
constexpr Duration kLongestEnding = 1s;

Duration less_ending(Duration length) {
  return length - std::min(length * kShareForEnding, kLongestEnding);
}

Report write_profile(const Destination& file, const DeviceFit& fit, const std::string& text) {
  Report report;
  try {
    report = fit_report(fit, parse_profile(text, "the fitted profile"));
  } catch (const BadSetting& bad) {
    throw std::runtime_error(
        fmt::format("{}. So {} is left as it was: mend the times, or fit fewer with --algorithms",
                    bad.what(), in_quotes(file.path().string())));
  }
  file.write(text);
  report.facts.insert(report.facts.begin(), {{"output", "Written to"}, file.path().string()});
  return report;
}

// A broad name such as `aes` keeps all that it covers.
void narrow(std::vector<SizeSweep>& sweeps, const std::vector<std::string>& names) {
  const auto covers = [](const std::string& name, const SizeSweep& sweep) {
    const auto named = find_published_algorithm(name);
    if (!named || (named->key_bits != 0 && named->key_bits != sweep.key_bits)) {
      return false;
    }
    const bool is_its_hash =
        named->algorithm.family() == Family::kDigest && sweep.algorithm.family() == Family::kMac;
    return !is_its_hash && sweep.algorithm.is_a(named->algorithm);
  };
  std::vector<std::string> in_table;
  for (const SizeSweep& sweep : sweeps) {
    in_table.push_back(sweep.name());
  }
  for (const std::string& name : names) {
    if (std::ranges::none_of(sweeps, std::bind_front(covers, name))) {
      throw UsageError(fmt::format("--algorithms: the table has no {}; the nearest is {}",
                                   in_quotes(name), nearest_name(name, in_table)));
    }
  }
  std::erase_if(sweeps, [&](const SizeSweep& sweep) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return covers(name, sweep); });
  });
}

Selection selection_of(const std::vector<std::string>& names) {
  Selection selection;
  for (const std::string& name : names) {
    selection.add(name);
  }
  return selection;
}

Origin origin_of_twin(const Connection& connection, const CalibrationSettings& settings) {
  return {
      fmt::format("A twin of the token \"{}\"", connection.token().label()),
      fmt::format("Measured by p11emu calibrate through {}. The comments in this file say what is "
                  "assumed.",
                  settings.target.module.value_or(own_module_path()).string())};
}

// For a run that was interrupted before it had timed anything. That must not cost an earlier twin.
Report write_survey_alone(const Survey& survey, const Origin& origin, const fs::path& output) {
  const Destination file(exists(output) ? fs::path(output).replace_extension(".survey.toml")
                                        : output);
  Report report{.name = {"calibrate", "Calibration"},
                .facts = {{{"output", "Written to"}, file.path().string()},
                          {{"rules", "Rules"}, std::uint64_t{survey.rules}}},
                .notes = survey.not_learned};
  report.notes.emplace(
      report.notes.begin(),
      "The run was interrupted before anything was timed, so the profile has no times.");
  file.write(untimed_profile_text(report.notes, origin) + survey.toml);
  return report;
}

// Measures the module, and writes the profile and the samples.
Report price(Connection& connection, const CalibrationSettings& settings, const Survey& survey,
             const Destination& file, const Destination& samples_file, Duration length) {
  const Origin origin = origin_of_twin(connection, settings);
  PricingRun run = was_interrupted() ? PricingRun()
                                     : run_pricing(connection, settings.target.keys,
                                                   selection_of(settings.algorithms), length);
  Measurements& found = run.found;
  Samples& samples = found.samples;
  if (samples.rows.empty() && was_interrupted()) {
    return write_survey_alone(survey, origin, settings.output);
  }
  if (samples.rows.empty()) {
    throw std::runtime_error(
        fmt::format("nothing was measured, so no profile was written. {}",
                    samples.notes.empty() ? "Give a longer --budget." : samples.notes[0]));
  }
  samples_file.write(samples_text(samples.rows));
  if (was_interrupted()) {
    samples.notes.emplace_back(kInterrupted);
  }

  DeviceFit fit = fit_module(gather_sweeps(samples.rows), found.timings);
  fit.assumptions.insert(fit.assumptions.begin(), samples.notes.begin(), samples.notes.end());
  fit.assumptions.insert(fit.assumptions.end(), survey.not_learned.begin(),
                         survey.not_learned.end());
  Report report = write_profile(file, fit, profile_text(fit, origin) + "\n" + survey.toml);
  leave_fit_to_scripts(report);
  report.facts.push_back({{"rules", "Rules"}, std::uint64_t{survey.rules}});
  report.facts.insert(report.facts.begin() + 1,
                      {{"samples", "Samples"}, samples_file.path().string()});
  report.facts.push_back({{"dual", "Dual call"}, std::string(verdict_name(found.timings.dual))});
  report.tables.push_back(load_table(found.timings.loads));
  report_overruns(report, run.before, run.after, run.elapsed);
  report_contention(report, run.queued, run.elapsed);
  std::set<Algorithm> measured;
  for (const SweepFit& each : fit.sweeps) {
    measured.insert(each.sweep.algorithm);
  }
  connection.note_unpriced(report, measured);
  return report;
}

// The profile has been written, so a failure here costs only the verdict.
void verify_if_possible(Report& report, Connection& connection, const CalibrationSettings& settings,
                        const fs::path& profile, const Budget& budget) {
  if (!budget.allows(kShortestComparison)) {
    add_no_verification(report,
                        was_interrupted() ? "the run was interrupted" : "the budget left no time");
    return;
  }
  try {
    add_verification(report, verify_twin(connection, settings.target.keys, absolute(profile),
                                         settings.seed, budget));
  } catch (const std::runtime_error& error) {
    add_no_verification(report, error.what());
  }
}

}  // namespace

Report calibrate_from_table(const fs::path& table, const CalibrationSettings& settings) {
  if (std::error_code missing; equivalent(table, settings.output, missing)) {
    throw UsageError("--output names the table itself, which would be lost: choose another file");
  }
  const Destination file(settings.output);
  const Samples samples = read_table(table);
  std::vector<SizeSweep> sweeps = gather_sweeps(samples.rows);
  narrow(sweeps, settings.algorithms);
  const std::string name = table.filename().string();
  const Origin origin{fmt::format("The device that {} describes", name),
                      fmt::format("Fitted by p11emu calibrate to the table {}. The comments in "
                                  "this file say what is assumed.",
                                  name)};
  const DeviceFit fit = fit_table(sweeps);
  Report report = write_profile(file, fit, profile_text(fit, origin));
  report.verdict = fit_verdict(fit, settings.output.string());
  report.notes.insert(report.notes.begin(), samples.notes.begin(), samples.notes.end());
  return report;
}

Report calibrate_from_module(const CalibrationSettings& settings) {
  // Mistakes show before the module is even loaded.
  selection_of(settings.algorithms);
  const Destination file(settings.output);
  const Destination samples_file(fs::path(settings.output).replace_extension(".samples.csv"));
  RealClock clock;
  const Budget from_start(clock, less_ending(settings.budget.value_or(kUsualBudget)));
  Connection connection(settings.target, Opening::kLater);
  const Budget whole(clock, from_start.remaining() + connection.time_at_prompt());
  spend_budgets_on_interrupt();

  const Duration for_prices_first = std::min(whole.remaining(), kPricesFirst);
  const Duration to_share = whole.length() - for_prices_first;
  const Survey survey =
      survey_module(connection, {settings.target.keys}, {clock, to_share * kShareForSurvey});

  const Duration for_prices =
      std::max(for_prices_first, whole.remaining() - to_share * kShareForComparing);
  Report report = price(connection, settings, survey, file, samples_file, for_prices);

  verify_if_possible(report, connection, settings, file.path(), whole);
  if (survey.was_cut_short && report.verdict) {
    report.verdict->text +=
        " The survey was cut short, so the twin may lack rules: a longer --budget may help.";
  }
  connection.describe(report);
  return report;
}

TwinComparison compare_with_twin(const std::string& profile, const CalibrationSettings& settings) {
  load_profile(profile);
  Connection connection(settings.target, Opening::kLater);
  RealClock clock;
  const Budget budget(clock, less_ending(settings.budget.value_or(kUsualComparison)));
  spend_budgets_on_interrupt();
  const verify::Verification found =
      verify_twin(connection, settings.target.keys, profile, settings.seed, budget);

  Report report{.name = {"calibrate", "Verification"}, .facts = {{{"twin", "Twin"}, profile}}};
  add_verification(report, found);
  // CSV holds the first table, of which people need no second copy.
  report.tables.push_back(report.sections[0].tables[0]);
  report.tables[0].name.label.clear();
  if (was_interrupted()) {
    report.notes.emplace_back(kInterrupted);
  }
  connection.describe(report);
  return {report, verdict_of(found)};
}

}  // namespace p11emu::clients
