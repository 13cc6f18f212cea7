#include "clients/traces/predict/prediction.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "clients/cli/command.h"
#include "clients/traces/predict/assumption_notes.h"
#include "clients/traces/predict/baseline.h"
#include "clients/traces/predict/pacing_notes.h"
#include "clients/traces/predict/predicted_device.h"
#include "clients/traces/wording.h"
#include "common/text/quantity.h"
#include "emulator/config/bad_setting.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

using PredictedDevices = std::vector<PredictedDevice>;

void check_replayable(const Recording& recording) {
  if (recording.trace->index().calls == 0) {
    throw BadTrace(recording.name,
                   "has no calls: the program did not use p11emu, or did not record");
  }
  if (recording.mixes_threads) {
    throw BadTrace(
        recording.name,
        "has the calls of several threads and does not say whose each is, so their queueing cannot "
        "be replayed; record with 'p11emu run --backend MODULE --trace FILE' instead");
  }
}

// A mistake in the profile is the file's, and any other the command line's.
Scenario scenario_for(const Recording& recording, const std::string& profile, const WhatIf& what_if,
                      std::string_view hint) {
  load_profile(profile);
  try {
    return {.profile = load_profile(profile, {}, what_if.overrides),
            .coalesce = what_if.coalesce,
            .key_sizes_are_assumed = recording.assumes_key_sizes};
  } catch (const BadSetting& bad) {
    throw UsageError(fmt::format("{}{}", bad.what(), hint));
  }
}

void add_new_notes(const std::vector<std::string>& notes, Report& report) {
  for (const std::string& note : notes) {
    if (std::ranges::count(report.notes, note) == 0) {
      report.notes.push_back(note);
    }
  }
}

std::vector<Fact> row_of(std::vector<Fact> front, const PredictedDevice& device,
                         bool shows_ranges) {
  std::ranges::move(device.figures(shows_ranges), std::back_inserter(front));
  return front;
}

// The tables of all devices as one, with a column for the profile.
template <class Make>
Table for_all(const PredictedDevices& devices, Make table_of) {
  Table all;
  for (const PredictedDevice& device : devices) {
    const Table own = std::invoke(table_of, device);
    all.name = own.name;
    for (const std::vector<Cell>& cells : own.rows) {
      std::vector<Fact> row = {{{"profile", devices.size() > 1 ? "profile" : ""}, device.name()}};
      for (std::size_t column = 0; column < cells.size(); ++column) {
        row.push_back({own.columns[column], cells[column]});
      }
      all.add_row(row);
    }
  }
  return all;
}

std::vector<Table> tables_on(const PredictedDevices& devices) {
  using Device = const PredictedDevice&;
  const bool several = devices.size() > 1;
  const bool shows_ranges =
      std::ranges::any_of(devices, [](Device each) { return !each.uncertainty.causes.empty(); });
  Table ranking{{"devices", several ? "Devices, the best first" : "Device"}};
  for (Device device : devices) {
    std::vector<Fact> row = row_of({{{"profile", "profile"}, device.name()}}, device, shows_ranges);
    row.push_back({{"rank", several ? "rank" : ""},
                   device.refuses() ? Cell() : std::uint64_t{ranking.rows.size() + 1}});
    ranking.add_row(row);
  }
  Table functions = for_all(devices, &PredictedDevice::functions);
  if (several) {
    // Too long to read; JSON has it.
    functions.name.label.clear();
  }
  return {ranking,
          for_all(devices, doubts_table),
          for_all(devices, [&](Device each) { return each.operations(shows_ranges); }),
          for_all(devices, &PredictedDevice::time_parts),
          functions,
          for_all(devices,
                  [](Device each) {
                    return refusals_table("Calls that the device would refuse",
                                          each.prediction.refusals);
                  }),
          for_all(devices, &PredictedDevice::unjudged),
          for_all(devices, [](Device each) { return advice_table(each.advice, each.prediction); })};
}

// `devices` are ranked.
std::string finding_on(const PredictedDevices& devices, const TraceIndex& index,
                       const KnownLoad& known) {
  const PredictedDevice& best = devices.front();
  if (best.refuses()) {
    return devices.size() > 1 ? "Each of these devices would refuse some of the calls."
                              : fmt::format("{} would refuse some of the calls.", best.name());
  }
  const Prediction& prediction = best.prediction;
  const std::string unpriced = cell_text(unpriced_names(prediction.unpriced));
  if (!prediction.unpriced.empty() && best.in_calls() == Duration::zero()) {
    return fmt::format("The time on {} is unknown: it has no price for {}.", best.name(), unpriced);
  }
  const bool lacks_calls = !index.flaws.empty();
  const bool is_least = prediction.unpriced.empty() ? prediction.never_done > 0 || lacks_calls
                                                    : prediction.unpriced.only_adds();
  std::string finding = fmt::format(
      "{0} {1}takes {2}{3} from the first call to the last, with {2}{4} inside calls.", best.name(),
      devices.size() > 1 ? "ranks first, and " : "", is_least ? "at least " : "",
      best.is_settled() ? to_text(prediction.total_time) : cell_text(best.total_range()),
      best.is_settled()
          ? to_text(best.in_calls())
          : cell_text(TimeRange{best.uncertainty.in_calls.least, best.uncertainty.in_calls.most}));
  if (const std::optional<std::string> condition = batch_job_sentence(best, index, known)) {
    finding += " " + *condition;
  }
  if (!best.is_settled()) {
    finding += " " + unsettled_sentence(best);
  }
  if (!prediction.unpriced.empty()) {
    finding += fmt::format(" Its time for {} is unknown.", unpriced);
  }
  if (best.assumed > 0) {
    finding += fmt::format(" Of the time inside calls, {} rests on assumed figures.",
                           cell_text(Share{*best.assumed}));
  }
  if (!best.advice.empty()) {
    const Advice& first = best.advice.front();
    finding +=
        fmt::format(" The change that saves most, {}: {}.", to_text(first.saved), first.change);
  }
  return finding;
}

// Returns whether any device refuses nothing at any of the values.
bool add_sweep(const Recording& recording, const Readings& readings, const WhatIf& what_if,
               Report& report) {
  const KeySweep& sweep = *what_if.sweep;
  Table table{{"sweep", "Sweep of " + sweep.key}};
  Plot plot{"Time against " + sweep.key, sweep.axis, {"time", Unit::kSeconds, false}};
  bool any_runs = false;
  for (const std::string& profile : what_if.profiles) {
    Series in_calls{profile + ", in calls", plot.series.size() / 2};
    Series in_all{profile + ", in all", in_calls.colour, Stroke::kDashes};
    for (std::size_t step = 0; step < sweep.values.size(); ++step) {
      WhatIf changed = what_if;
      if (sweep.key == "coalesce") {
        changed.coalesce = parse_coalesce(sweep.values[step]);
      } else {
        changed.overrides.push_back({sweep.key, sweep.values[step]});
      }
      const PredictedDevice device(
          *recording.trace,
          scenario_for(recording, profile, changed,
                       "; --sweep also takes a list of values, such as 1,2,4"),
          readings);
      add_new_notes(notes_on_assumptions(device), report);
      add_new_notes(notes_on_idle_engines(device.scenario.profile), report);
      table.add_row(row_of(
          {{{"profile", "profile"}, profile}, {{"value", "value"}, sweep.values[step]}}, device,
          !readings.others.empty() || readings.host_may_be_busy || readings.may_be_emulated));
      if (!device.prediction.unpriced.empty()) {
        add_new_notes({unpriced_note(device.scenario.profile, device.prediction.unpriced)}, report);
      }
      any_runs = any_runs || !device.refuses();
      if (!device.refuses() &&
          cell_number(unless_unknown(device.in_calls(), device.prediction.unpriced.empty()))) {
        in_calls.points.push_back({sweep.positions[step], to_seconds(device.in_calls())});
        in_all.points.push_back({sweep.positions[step], to_seconds(device.prediction.total_time)});
      }
    }
    plot.series.insert(plot.series.end(), {in_calls, in_all});
  }
  // First, since CSV holds one table.
  report.tables.insert(report.tables.begin(), std::move(table));
  report.plots.push_back(std::move(plot));
  return any_runs;
}

Cell changes_text(const WhatIf& what_if) {
  std::vector<std::string> changes;
  for (const Override& change : what_if.overrides) {
    changes.push_back(change.key + "=" + change.value);
  }
  std::ranges::transform(what_if.replacements, std::back_inserter(changes), &Replacement::text);
  if (!what_if.coalesce.empty()) {
    changes.push_back("coalescing " + to_text(what_if.coalesce));
  }
  return changes.empty() ? Cell() : fmt::format("{}", fmt::join(changes, ", "));
}

void add_change_from(const Recording& baseline, const PredictedDevices& devices,
                     const WhatIf& what_if, Report& report) {
  const Readings readings = readings_of(*baseline.trace, what_if.load);
  report.tables.push_back(for_all(devices, [&](const PredictedDevice& after) {
    Scenario scenario = after.scenario;
    scenario.key_sizes_are_assumed = baseline.assumes_key_sizes;
    const PredictedDevice before(*baseline.trace, std::move(scenario), readings);
    report.findings.push_back(change_sentence(before, after));
    add_new_notes(notes_on_assumptions(before), report);
    if (before.prediction.never_done > 0 || !baseline.trace->index().flaws.empty()) {
      add_new_notes({"The baseline lacks some of the program's work, so its times are too short."},
                    report);
    }
    return change_table(before, after);
  }));
}

}  // namespace

Forecast predict(const Recording& recording, const std::optional<Recording>& baseline,
                 const WhatIf& what_if) {
  const Trace& trace = *recording.trace;
  // All are loaded first, so that a mistake in the last costs no replay.
  std::vector<Scenario> scenarios;
  for (const std::string& profile : what_if.profiles) {
    scenarios.push_back(scenario_for(recording, profile, what_if, ""));
  }
  check_replayable(recording);
  if (baseline) {
    check_replayable(*baseline);
  }
  const Readings readings = readings_of(trace, what_if.load);
  Report report{
      .name = {"predict", "Prediction"}, .facts = recording.facts(), .notes = recording.notes};
  add_new_notes(notes_on_pacing(readings, what_if.load), report);
  PredictedDevices devices;
  for (Scenario& scenario : scenarios) {
    PredictedDevice& device = devices.emplace_back(trace, std::move(scenario), readings);
    if (what_if.advises) {
      device.advice = advise(trace, device.scenario, device.prediction, what_if.host_rate);
    }
    add_new_notes(device.notes(), report);
    add_new_notes(notes_on_assumptions(device), report);
    add_new_notes(notes_on_chance(device), report);
    add_new_notes(notes_on_assumed_range(trace, device), report);
    add_new_notes(notes_on_waiting(device), report);
  }
  report.facts.insert(report.facts.end(), {{{"changes", "With"}, changes_text(what_if)},
                                           {{"arrivals", what_if.load.waits ? "Arrivals" : ""},
                                            arrivals_word(readings.likeliest, what_if.load)},
                                           {{"profile", ""}, devices.front().name()}});
  for (const Fact& figure : devices.front().figures(false)) {
    report.facts.push_back({{figure.name.key, ""}, figure.value});
  }

  std::ranges::stable_sort(devices, {}, [](const PredictedDevice& device) {
    return std::tuple(device.refuses(), device.prediction.unpriced.gravity(),
                      device.prediction.total_time, device.in_calls());
  });
  const bool lacks_calls = !trace.index().flaws.empty();
  report.tables = tables_on(devices);
  report.findings = {finding_on(devices, trace.index(), what_if.load)};
  if (baseline) {
    add_change_from(*baseline, devices, what_if, report);
  }
  const bool runs_in_sweep = what_if.sweep && add_sweep(recording, readings, what_if, report);
  if (devices.front().refuses() && !runs_in_sweep) {
    return {report, fmt::format("no device asked for can run this trace: {} would refuse {}",
                                devices.front().name(),
                                calls_text(devices.front().prediction.refusals.count()))};
  }
  const std::optional<MissedLimit> missed = missed_limit(what_if.limits, devices, lacks_calls);
  if (!missed) {
    return {report, std::nullopt};
  }
  report.findings.insert(report.findings.begin(),
                         fmt::format("The limit {} is not met: {}.", missed->option, missed->why));
  return {report, fmt::format("{}: {}", missed->option, missed->why)};
}

}  // namespace p11emu::clients
