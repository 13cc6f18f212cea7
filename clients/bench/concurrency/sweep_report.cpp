#include "clients/bench/concurrency/sweep_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/measure/callers/process_callers.h"
#include "clients/measure/host_limits.h"
#include "common/text/phrases.h"

namespace p11emu::clients {
namespace {

constexpr std::array kLimitNames = {"not-reached", "device", "host"};
constexpr std::array kRateVerdictNames = {"kept-up", "overloaded", "unclear"};

struct Percentile {
  const char* label;
  Duration LoadResult::*time;
  Stroke stroke;
};

constexpr std::array<Percentile, 3> kPercentiles = {{
    {"median", &LoadResult::median, Stroke::kJoinedPoints},
    {"p90", &LoadResult::p90, Stroke::kLine},
    {"p99", &LoadResult::p99, Stroke::kDashes},
}};

Series series_of(std::string label, std::size_t colour, Stroke stroke,
                 const std::vector<LoadResult>& results, const auto& value_of) {
  Series series{std::move(label), colour, stroke};
  for (const LoadResult& result : results) {
    series.points.push_back({static_cast<double>(result.callers), value_of(result)});
  }
  return series;
}

void add_plots(Report& report, const CallerKind& kind, const Sweep& sweep) {
  const Axis count{fmt::format("Number of {}", kind.many)};
  Plot throughput{fmt::format("Throughput against {}", kind.many),
                  count,
                  {"Operations a second", Unit::kNumber, /*logarithmic=*/false}};
  Plot latency{fmt::format("Latency against {}", kind.many), count, {"Latency", Unit::kSeconds}};
  std::size_t colour = 0;
  for (const auto& [load, results] :
       {std::pair("closed loop", &sweep.closed_loop), {"fixed rate", &sweep.fixed_rate}}) {
    if (results->empty()) {
      continue;
    }
    throughput.series.push_back(series_of(load, colour, Stroke::kJoinedPoints, *results,
                                          std::mem_fn(&LoadResult::per_second)));
    for (const Percentile& percentile : kPercentiles) {
      latency.series.push_back(
          series_of(fmt::format("{}, {}", load, percentile.label), colour, percentile.stroke,
                    *results, [&](const LoadResult& r) { return to_seconds(r.*percentile.time); }));
    }
    ++colour;
  }
  report.plots.insert(report.plots.end(), {throughput, latency});
}

Cell name_of(RateVerdict verdict) {
  return kRateVerdictNames.at(static_cast<std::size_t>(verdict));
}

void add_runs(Table& table, const CallerKind& kind, const Sweep& sweep) {
  for (const bool fixed : {false, true}) {
    for (const LoadResult& result : fixed ? sweep.fixed_rate : sweep.closed_loop) {
      table.rows.push_back({std::string(kind.many), fixed ? "fixed-rate" : "closed-loop",
                            result.callers, fixed ? Cell(sweep.arrivals->per_second()) : Cell(),
                            result.per_second, result.median, result.p90, result.p99,
                            result.longest, result.operations, fixed ? Cell(result.missed) : Cell(),
                            result.elapsed, result.runnable,
                            fixed ? name_of(sweep.verdict_on(result)) : Cell()});
    }
  }
}

std::string saturation_finding(const CallerKind& kind, const Sweep& sweep, const Saturation& found,
                               double host_cores) {
  const std::string peak = cell_text(found.peak_per_second);
  const std::string parallelism = fmt::format("{:.1f}", found.parallelism);
  if (found.limit == Limit::kDevice) {
    return fmt::format(
        "The device saturates at {}, and peaks at {} operations a second. That implies a "
        "parallelism of {}; more {} only wait longer.",
        kind.counted(found.callers), peak, parallelism, kind.many);
  }
  if (found.limit == Limit::kHostCores) {
    return fmt::format(
        "The host's cores ({}), not the device, were the limit: throughput levels off at {}, and "
        "peaks at {} operations a second. The parallelism is at least {}.",
        cell_text(host_cores), kind.counted(found.callers), peak, parallelism);
  }
  return fmt::format(
      "No saturation was reached with up to {}: {} operations a second, and a parallelism of at "
      "least {}.{}",
      kind.counted(sweep.closed_loop.back().callers), peak, parallelism,
      sweep.session_limit || sweep.out_of_budget ? ""
                                                 : fmt::format(" Try more with --{}.", kind.many));
}

struct RateFinding {
  Cell verdict;
  // The fewest that kept up.
  Cell callers;
};

RateFinding add_fixed_rate_finding(Report& report, const CallerKind& kind, const Sweep& sweep,
                                   double peak) {
  if (sweep.fixed_rate.empty()) {
    return {};
  }
  const std::string rate = cell_text(sweep.arrivals->per_second());
  const auto first_with = [&](RateVerdict verdict) {
    return std::ranges::find(sweep.fixed_rate, verdict,
                             std::bind_front(&Sweep::verdict_on, &sweep));
  };
  if (const auto enough = first_with(RateVerdict::kKeptUp); enough != sweep.fixed_rate.end()) {
    report.findings.push_back(fmt::format(
        "At {} arrivals a second, {} kept up, with a median of {} and a p99 of {}.", rate,
        kind.counted(enough->callers), cell_text(enough->median), cell_text(enough->p99)));
    if (sweep.arrivals->spacing == Spacing::kPoisson &&
        enough->operations < kRandomArrivalsForP99 / 2 * sweep.arrivals->burst) {
      report.findings.back() += fmt::format(
          " That is from only {} random arrivals, so the p99 may be too low: give a longer "
          "--budget, or use 'p11emu size'.",
          enough->operations);
    }
    return {name_of(RateVerdict::kKeptUp), enough->callers};
  }
  if (const auto close = first_with(RateVerdict::kUnclear); close != sweep.fixed_rate.end()) {
    report.findings.push_back(fmt::format(
        "At {} arrivals a second, it is unclear whether {} would last: the rate is too near the "
        "most that got through, or the host held the run up.",
        rate, kind.counted(close->callers)));
    return {name_of(RateVerdict::kUnclear)};
  }
  report.findings.push_back(fmt::format(
      "At {} arrivals a second, each number of {} that was tried is overloaded: at most {} a "
      "second got through, so the latencies grow with the length of the run.",
      rate, kind.many, cell_text(peak)));
  return {name_of(RateVerdict::kOverloaded)};
}

void report_on_host(Report& report, const std::vector<KindSweep>& sweeps) {
  std::optional<DeviceStatistics> statistics;
  Duration caller_time{};
  Duration lone_queued{};
  Duration lone_time{};
  for (const auto& [kind, sweep, counted] : sweeps) {
    add_statistics(statistics, counted);
    for (const auto* results : {&sweep.closed_loop, &sweep.fixed_rate}) {
      for (const LoadResult& result : *results) {
        caller_time += result.elapsed * result.callers;
      }
    }
    // Only other programs can keep a lone caller from a processor.
    if (!sweep.closed_loop.empty()) {
      lone_queued += sweep.closed_loop.front().queued;
      lone_time += sweep.closed_loop.front().elapsed;
    }
  }
  report_overruns(report, DeviceStatistics(), statistics, caller_time);
  report_contention(report, lone_queued, lone_time);
}

}  // namespace

std::string CallerKind::counted(std::size_t count) const {
  return p11emu::counted(count, one, many);
}

void report_sweeps(Report& report, const std::vector<KindSweep>& sweeps, double host_cores) {
  Table runs{{"runs", "Runs"},
             {{"kind", "kind"},
              {"load", "load"},
              {"callers", "callers"},
              {"arrivals_per_second", "due/s"},
              {"operations_per_second", "done/s"},
              {"p50_seconds", "median"},
              {"p90_seconds", "p90"},
              {"p99_seconds", "p99"},
              {"maximum_seconds", "maximum"},
              {"operations", "done"},
              {"missed", "missed"},
              {"elapsed_seconds", ""},
              {"runnable_callers", ""},
              {"rate_verdict", "verdict"}}};
  Table saturation{{"saturation", "Saturation"},
                   {{"kind", "kind"},
                    {"limit", "limit"},
                    {"callers", "callers"},
                    {"peak_operations_per_second", "peak/s"},
                    {"parallelism", "parallelism"},
                    {"callers_for_rate", "callers for the rate"},
                    {"session_limit", "session limit"},
                    {"rate_verdict", ""}}};
  for (const auto& [kind, sweep, statistics] : sweeps) {
    if (sweep.session_limit) {
      report.notes.push_back(
          fmt::format("The token had sessions for only {}: the next got CKR_SESSION_COUNT.",
                      kind.counted(*sweep.session_limit)));
    }
    if (sweep.out_of_budget && !was_interrupted()) {
      report.notes.push_back(
          fmt::format("Some runs with {} were left out, as {}.", kind.many, kOutOfBudget));
    }
    if (sweep.closed_loop.empty()) {
      continue;
    }
    add_runs(runs, kind, sweep);
    add_plots(report, kind, sweep);
    const Saturation found = find_saturation(sweep.throughputs(), host_cores);
    report.findings.push_back(saturation_finding(kind, sweep, found, host_cores));
    const RateFinding rate = add_fixed_rate_finding(report, kind, sweep, found.peak_per_second);
    saturation.rows.push_back(
        {std::string(kind.many), kLimitNames.at(static_cast<std::size_t>(found.limit)),
         found.limit == Limit::kNotReached ? Cell() : Cell(found.callers), found.peak_per_second,
         found.parallelism, rate.callers, or_empty(sweep.session_limit), rate.verdict});
  }
  report.tables = {runs, saturation};
  report_on_host(report, sweeps);
}

}  // namespace p11emu::clients
