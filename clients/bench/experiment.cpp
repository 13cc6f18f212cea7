#include "clients/bench/experiment.h"

#include <fmt/core.h>

#include "clients/measure/host_limits.h"
#include "clients/module/module_error.h"
#include "emulator/shared/host_cores.h"

namespace p11emu::clients {
namespace {

// Adds what the host did to the times, and names the experiment if the module fails.
Report watched(std::string_view name, const Bench& bench, const Budget& budget,
               const std::function<Report()>& measure) try {
  const auto before = bench.module().statistics();
  const Instant start = budget.now();
  const Duration queued_before = time_queued_for_processor();
  Report report = measure();
  const Duration elapsed = budget.now() - start;
  if (report.sections.empty()) {
    report_overruns(report, before, bench.module().statistics(), elapsed);
    report_contention(report, time_queued_for_processor() - queued_before, elapsed);
  }
  return report;
} catch (const ModuleError& error) {
  throw std::runtime_error(fmt::format(
      "the module failed during 'bench {}' ({}): check the device, or leave the algorithm out "
      "with --algorithms",
      name, error.what()));
}

Report measure_overview(Bench& bench, const Budget& budget) {
  Duration small{};
  Report overhead = watched("overhead", bench, budget, [&] {
    const Overhead found = measure_overhead(bench, budget.first_of(3));
    small = found.small_operation;
    return found.report;
  });
  Report coalescing = watched("coalescing", bench, budget,
                              [&] { return measure_coalescing(bench, budget.first_of(2), small); });
  Report dual =
      watched("dual", bench, budget, [&] { return measure_dual_calls(bench, budget, small); });
  return {.name = {"bench", "PKCS#11 measurements"}, .sections = {overhead, coalescing, dual}};
}

}  // namespace

Experiment overview_experiment() {
  return {"bench", "Measure any module; by default, its overhead, coalescing and dual calls",
          "p11emu bench --module /usr/lib/softhsm/libsofthsm2.so --token demo --html report.html",
          measure_overview};
}

Report run_experiment(const Experiment& experiment, BenchSettings settings) {
  const NamedKey key_kind = experiment.prepare ? experiment.prepare(settings) : NamedKey::kSecret;
  RealClock clock;
  const Budget from_start(clock, settings.budget);
  Connection connection(settings.target);
  const Budget budget(clock, from_start.remaining() + connection.time_at_prompt());
  spend_budgets_on_interrupt();

  Bench bench(connection, connection.keys(settings.target.keys, key_kind), settings.algorithms,
              budget);
  if (std::vector<std::string> notes; !experiment.prepare && !settings.target.keys.empty()) {
    bench.check_named_key_is_used(bench.algorithms(notes));
  }
  Report report = experiment.measure ? watched(experiment.name, bench, budget,
                                               [&] { return experiment.measure(bench, budget); })
                                     : experiment.measure_under_load(connection, bench, budget);
  if (was_interrupted()) {
    report.notes.emplace(report.notes.begin(), kInterrupted);
  }
  connection.describe(report);
  return report;
}

void for_each_algorithm(Bench& bench, const Budget& budget, Report& report,
                        const std::function<bool(Algorithm, const Budget&)>& measure) {
  const Algorithms algorithms = bench.algorithms(report.notes);
  std::set<Algorithm> measured;
  std::size_t left = algorithms.size();
  for (const Algorithm algorithm : algorithms) {
    const Budget share = budget.first_of(left--);
    const auto refusal = refusal_of([&] {
      if (measure(algorithm, share)) {
        measured.insert(algorithm);
      }
    });
    if (!measured.contains(algorithm)) {
      report.findings.push_back(
          refusal ? not_supported(algorithm, *refusal)
                  : fmt::format("{}: not measured, as {}.", algorithm.name(), kOutOfBudget));
    }
  }
  bench.connection().note_unpriced(report, measured);
}

std::string not_supported(Algorithm algorithm, std::string_view refusal) {
  return fmt::format("{}: not supported ({}).", algorithm.name(), refusal);
}

Table table_of_times(Name name, std::vector<Name> before, const std::vector<Name>& after) {
  before.insert(before.end(), {{"seconds", "median"},
                               {"low_seconds", "95% from"},
                               {"high_seconds", "to"},
                               {"minimum_seconds", "minimum"},
                               {"p99_seconds", "p99"},
                               {"samples", "samples"},
                               {"requests", "requests"}});
  before.insert(before.end(), after.begin(), after.end());
  return {std::move(name), std::move(before)};
}

std::vector<Cell> row_of_times(std::vector<Cell> before, const Summary& summary,
                               const std::vector<Cell>& after) {
  before.insert(before.end(),
                {summary.median, summary.interval.low, summary.interval.high, summary.minimum,
                 summary.p99, summary.samples, or_empty(summary.requests)});
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

}  // namespace p11emu::clients
