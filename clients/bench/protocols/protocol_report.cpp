#include "clients/bench/protocols/protocol_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace p11emu::clients {
namespace {

// Empty once any of its parts is unknown.
using Total = std::optional<Duration>;

void add_to(Total& total, const Total& part, std::uint64_t times) {
  total = total && part ? Total(*total + *part * static_cast<double>(times)) : std::nullopt;
}

struct Costs {
  std::string algorithm;
  std::uint64_t operations = 0;
  Total module = Duration::zero();
  Total host = Duration::zero();
  // With only lasting private keys on the module.
  Total split = Duration::zero();
  Duration fixed{};
  std::optional<double> requests = 0;
  std::string obstacle;

  void add(const RepeatedStep& repeated, const StepTime& time) {
    const auto& [step, times] = repeated;
    const Total on_module = time.module ? Total(time.module->median) : std::nullopt;
    const bool is_guarded = step.action == Action::kSign || step.algorithm == "rsa-private";
    operations += times * step.operations();
    add_to(module, on_module, times);
    add_to(host, time.host, times);
    add_to(split, is_guarded ? on_module : time.host, times);
    fixed += time.fixed * static_cast<double>(times);
    requests = requests && time.module && time.module->requests
                   ? std::optional(*requests + *time.module->requests * static_cast<double>(times))
                   : std::nullopt;
    if (!time.module && obstacle.empty()) {
      obstacle = fmt::format("{}: {}", step.name(), time.obstacle);
    }
  }
};

struct Result {
  const Workload& workload;
  Costs whole;
  // The dearest on the module first.
  std::vector<Costs> algorithms;

  [[nodiscard]] std::string title() const {
    return workload.variant.empty() ? workload.name
                                    : fmt::format("{} ({})", workload.name, workload.variant);
  }
  [[nodiscard]] std::optional<ByteRate> rate(const Total& time) const {
    return time && !workload.payload.empty() ? std::optional(Link::rate_of(workload.payload, *time))
                                             : std::nullopt;
  }
  // `rest` behind the cells that say which workload it is.
  [[nodiscard]] std::vector<Cell> row(std::vector<Cell> rest) const {
    rest.insert(rest.begin(),
                {workload.name, workload.variant.empty() ? Cell() : workload.variant});
    return rest;
  }
};

Result result_of(const Workload& workload, const StepTimes& times) {
  Result result{workload};
  for (const RepeatedStep& repeated : workload.steps) {
    const std::string algorithm = repeated.step.name();
    const auto known = std::ranges::find(result.algorithms, algorithm, &Costs::algorithm);
    Costs& costs = known != result.algorithms.end()
                       ? *known
                       : result.algorithms.emplace_back(Costs{algorithm});
    costs.add(repeated, times.at(repeated.step));
    result.whole.add(repeated, times.at(repeated.step));
  }
  std::ranges::stable_sort(result.algorithms, std::greater<>(), &Costs::module);
  return result;
}

Table table(Name name, std::vector<Name> columns) {
  columns.insert(columns.begin(), {{"workload", "workload"}, {"case", "case"}});
  return {std::move(name), std::move(columns)};
}

Cell share_of(const Total& part, const Total& whole) {
  return part && whole ? Cell(Share{*part / *whole}) : Cell();
}

Table workload_table(const std::vector<Result>& results) {
  Table all = table({"workloads", "One run of each"}, {{"description", ""},
                                                       {"payload_bytes", "payload"},
                                                       {"operations", ""},
                                                       {"seconds", "module"},
                                                       {"requests", "requests"},
                                                       {"bottleneck", "bottleneck"},
                                                       {"bottleneck_share", "share"},
                                                       {"bottleneck_cause", "mostly"},
                                                       {"split_seconds", "split"},
                                                       {"host_seconds", "host"},
                                                       {"obstacle", ""}});
  for (const Result& result : results) {
    const Costs& whole = result.whole;
    const Costs& worst = result.algorithms.front();
    const ByteCount payload = result.workload.payload;
    const char* cause = worst.fixed == Duration::zero()                             ? "arithmetic"
                        : worst.fixed > worst.module.value_or(Duration::zero()) / 2 ? "fixed cost"
                                                                                    : "bytes";
    all.rows.push_back(result.row(
        {result.workload.description, payload.empty() ? Cell() : payload, whole.operations,
         or_empty(whole.module), or_empty(whole.requests), whole.module ? worst.algorithm : Cell(),
         share_of(worst.module, whole.module), whole.module ? cause : Cell(), or_empty(whole.split),
         or_empty(whole.host), whole.module ? Cell() : whole.obstacle}));
  }
  return all;
}

Table algorithm_table(const std::vector<Result>& results, bool break_down_all) {
  Table all = table({"algorithms", "By algorithm"}, {{"algorithm", "algorithm"},
                                                     {"operations", "operations"},
                                                     {"seconds", "module"},
                                                     {"share", "share"},
                                                     {"host_seconds", "host"},
                                                     {"host_share", "share"}});
  for (const Result& result : results) {
    if (!break_down_all && result.workload.kind != WorkloadKind::kSession) {
      continue;
    }
    for (const Costs& costs : result.algorithms) {
      all.rows.push_back(
          result.row({costs.algorithm, costs.operations, or_empty(costs.module),
                      share_of(costs.module, result.whole.module), or_empty(costs.host),
                      share_of(costs.host, result.whole.host)}));
    }
  }
  return all;
}

void add_sessions(Report& report, const std::vector<Result>& results, const Link& link) {
  Table all =
      table({"sessions", "To fill the link with sessions"}, {{"bytes_per_second", "module"},
                                                             {"devices", "devices"},
                                                             {"split_bytes_per_second", "split"},
                                                             {"split_devices", "devices"},
                                                             {"host_bytes_per_second", "host"},
                                                             {"cores", "cores"}});
  for (const Result& result : results) {
    if (result.workload.kind != WorkloadKind::kSession || result.workload.payload.empty()) {
      continue;
    }
    std::vector<Cell>& row = all.rows.emplace_back(result.row({}));
    for (const Total& time : {result.whole.module, result.whole.split, result.whole.host}) {
      const auto rate = result.rate(time);
      row.insert(row.end(), {or_empty(rate), rate ? needed_to_fill(link.rate, *rate) : Cell()});
    }
    const auto on_module = result.rate(result.whole.module);
    const auto on_host = result.rate(result.whole.host);
    if (on_module && on_host) {
      report.findings.push_back(fmt::format(
          "{}: {} takes {} such devices with one caller each, or {} of this host's cores.",
          result.title(), cell_text(link.rate), needed_to_fill(link.rate, *on_module),
          needed_to_fill(link.rate, *on_host)));
    }
  }
  report.tables.push_back(all);
}

// A series for each run of rising buffer sizes, since other parameters may vary too.
Plot stream_plot(const std::vector<const Result*>& streams, const Link& link) {
  Plot plot{"A stream's throughput by buffer size",
            {"Buffer", Unit::kBytes},
            {"Throughput", Unit::kBytesPerSecond}};
  std::set<double> buffers;
  for (const Result* stream : streams) {
    const auto buffer = static_cast<double>(stream->workload.payload.count());
    if (plot.series.empty() || buffer <= plot.series.back().points.back().x) {
      plot.series.push_back({"from " + stream->title(), plot.series.size()});
    }
    plot.series.back().points.push_back({buffer, stream->rate(stream->whole.module)->per_second});
    buffers.insert(buffer);
  }
  const auto add_limit = [&](const char* name, ByteRate rate) {
    plot.series.push_back(
        {name,
         plot.series.size(),
         Stroke::kDashes,
         {{*buffers.begin(), rate.per_second}, {*buffers.rbegin(), rate.per_second}}});
  };
  add_limit("link", link.rate);
  if (link.round_trip > Duration::zero()) {
    add_limit("window", link.window_rate());
  }
  return plot;
}

void add_streams(Report& report, const std::vector<Result>& results, const Link& link) {
  Table all = table({"streams", "What limits a stream"}, {{"device_bytes_per_second", "module"},
                                                          {"host_bytes_per_second", "host"},
                                                          {"bytes_per_second", "stream"},
                                                          {"limit", "limit"},
                                                          {"link_share", "of the link"}});
  std::vector<const Result*> streams;
  std::string best;
  double best_rate = 0;
  for (const Result& result : results) {
    const auto device = result.rate(result.whole.module);
    if (result.workload.kind != WorkloadKind::kStream || !device) {
      continue;
    }
    streams.push_back(&result);
    const StreamLimit limit = limit_of_stream(*device, link);
    const Share used{limit.rate.per_second / link.rate.per_second};
    all.rows.push_back(result.row({*device, or_empty(result.rate(result.whole.host)), limit.rate,
                                   std::string(limit.name), used}));
    if (limit.rate.per_second > best_rate) {
      best_rate = limit.rate.per_second;
      best = fmt::format("At best, with {}, the {} is the limit: {}, which is {} of the link.",
                         result.title(), limit.name, cell_text(limit.rate), cell_text(used));
    }
  }
  if (!streams.empty()) {
    report.findings.push_back(best);
    report.plots.push_back(stream_plot(streams, link));
  }
  report.tables.push_back(all);
}

void add_obstacles(Report& report, const std::vector<Result>& results) {
  std::map<std::string, std::vector<std::string>> by_obstacle;
  for (const Result& result : results) {
    if (!result.whole.module) {
      by_obstacle[result.whole.obstacle].push_back(result.title());
    }
  }
  for (const auto& [obstacle, titles] : by_obstacle) {
    const bool is_single_step = obstacle.ends_with("Update gave CKR_FUNCTION_NOT_SUPPORTED");
    report.notes.push_back(fmt::format("No time on the module for {} ({}){}.",
                                       fmt::join(titles, ", "), obstacle,
                                       is_single_step ? ": that takes a multi-part device" : ""));
  }
}

void add_verdict(Report& report, const std::vector<Result>& results) {
  std::vector<const Result*> timed;
  for (const Result& result : results) {
    if (result.whole.module) {
      timed.push_back(&result);
    }
  }
  if (timed.empty()) {
    return;
  }
  const auto time_of = [](const Result* result) { return *result->whole.module; };
  const auto [quickest, slowest] = std::ranges::minmax(timed, {}, time_of);
  std::string verdict =
      timed.size() == 1
          ? fmt::format("{} takes {} on the module.", slowest->title(), cell_text(time_of(slowest)))
          : fmt::format("On the module, the cases take from {} for {} to {} for {}.",
                        cell_text(time_of(quickest)), quickest->title(),
                        cell_text(time_of(slowest)), slowest->title());
  std::erase_if(timed, [](const Result* result) { return !result->whole.split; });
  const auto split_wins = std::ranges::count_if(
      timed, [&](const Result* result) { return *result->whole.split <= time_of(result); });
  if (timed.size() == 1) {
    verdict += fmt::format(" With only the private keys on the module, {} takes {}.",
                           timed.front()->title(), cell_text(*timed.front()->whole.split));
  } else if (!timed.empty()) {
    verdict += fmt::format(
        " In {} of {} cases, it is quicker to leave all but the private keys to the host.",
        split_wins, timed.size());
  }
  report.findings.push_back(std::move(verdict));
}

}  // namespace

Report report_on_protocols(const std::vector<Workload>& workloads, const StepTimes& times,
                           const Link& link, bool break_down_all) {
  std::vector<Result> results;
  results.reserve(workloads.size());
  for (const Workload& workload : workloads) {
    results.push_back(result_of(workload, times));
  }
  const bool waits = link.round_trip > Duration::zero();
  Report report{.name = {"protocols", "Protocol workloads"},
                .facts = {{{"link_bytes_per_second", "Link"}, link.rate},
                          {{"round_trip_seconds", waits ? "Round trip" : ""}, link.round_trip},
                          {{"window_bytes", waits ? "Window" : ""}, link.window}},
                .tables = {workload_table(results), algorithm_table(results, break_down_all)}};
  add_verdict(report, results);
  add_sessions(report, results, link);
  add_streams(report, results, link);
  add_obstacles(report, results);
  return report;
}

}  // namespace p11emu::clients
