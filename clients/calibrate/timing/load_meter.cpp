#include "clients/calibrate/timing/load_meter.h"

#include <algorithm>
#include <cmath>

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

// The queue is deep enough when a caller waits this many times as long as a lone one, and so long
// that the device stays busy while the host is held up.
constexpr double kQueuedOverAlone = 3;
constexpr Duration kShortestQueue = 10ms;
constexpr double kMostGrowth = 4;
constexpr double kLeastGrowth = 1.25;

// In a cycle, each caller does one operation. The search for the number of callers uses short runs,
// which count only if they are clearly better.
constexpr double kCyclesInSearchRun = 2;
constexpr double kTrustInSearchRun = 0.85;
constexpr double kCyclesInFinalRun = 6;
constexpr Duration kShortestFinalRun = 200ms;
// The host can only lower the throughput, so the best of these counts.
constexpr int kFinalRuns = 3;
// Every return is kept in memory.
constexpr double kMostOperationsOfEach = 1e5;

constexpr double kLeastSteadyShare = 0.25;
// Fewer callers than this for each operation under way may not have filled the device.
constexpr double kCallersToFill = 1.2;

// How many operations the caller had done by `time`, with a share of the one under way.
double progress_at(const std::vector<Instant>& returns, Instant time) {
  const auto next = std::upper_bound(returns.begin(), returns.end(), time);
  const auto done = static_cast<double>(next - returns.begin());
  return next == returns.end() ? done : done + (time - next[-1]) / (*next - next[-1]);
}

Limit limit_of(const LoadRun& run, double parallelism) {
  const auto callers = static_cast<double>(run.returns.size());
  if (is_host_bound({run.returns.size(), 0, run.runnable}, parallelism, run.host_cores)) {
    return Limit::kHostCores;
  }
  return callers < parallelism * kCallersToFill ? Limit::kNotReached : Limit::kDevice;
}

}  // namespace

double steady_throughput(const LoadRun& run, Duration alone) {
  Instant all_under_way = run.start;
  Instant first_stop = Instant::max();
  Instant end = run.start;
  std::size_t operations = 0;
  for (const std::vector<Instant>& returns : run.returns) {
    all_under_way = std::max(all_under_way, returns.front());
    first_stop = std::min(first_stop, returns.back());
    end = std::max(end, returns.back());
    operations += returns.size();
  }
  const auto over = [&](Duration time) {
    return static_cast<double>(operations) / to_seconds(time);
  };
  const Duration elapsed = end - run.start;
  // The run was very short, or a caller starved.
  if (first_stop - all_under_way <= elapsed * kLeastSteadyShare) {
    return over(elapsed);
  }
  double done = 0;
  for (const std::vector<Instant>& returns : run.returns) {
    done += progress_at(returns, first_stop) - progress_at(returns, all_under_way);
  }
  // First returns that the host held up make the next ones seem quick. But starting and stopping
  // idle the device for no more than one operation.
  return std::min(done / to_seconds(first_stop - all_under_way),
                  over(std::max(elapsed - alone, elapsed / 2)));
}

std::optional<LoadTiming> measure_load(LoadTiming timing, const LoadRunner& runner,
                                       std::size_t most_callers, const Budget& budget) {
  const Duration queue = std::max(timing.alone * kQueuedOverAlone, kShortestQueue);
  // Between returns, going by the best run so far.
  Duration interval = timing.alone;
  double callers = 1;
  double best = 0;
  for (int final_runs = 0; final_runs < kFinalRuns;) {
    const Duration affordable = budget.remaining() / (kCyclesInSearchRun + 1);
    const double wanted =
        std::clamp(std::round(std::min(queue, affordable) / interval), 2.0,
                   std::min(callers * kMostGrowth, static_cast<double>(most_callers)));
    const bool is_final = wanted < callers * kLeastGrowth;
    callers = is_final ? callers : wanted;
    // A run ends once every caller has returned.
    const Duration cycle = interval * callers;
    const Duration length =
        std::min({is_final ? std::max(kShortestFinalRun, cycle * kCyclesInFinalRun)
                           : cycle * kCyclesInSearchRun,
                  timing.alone * kMostOperationsOfEach, budget.remaining() - cycle - interval});
    if (length < (best == 0 ? timing.alone : cycle * (is_final ? kCyclesInSearchRun : 1))) {
      break;
    }

    const LoadRun run = runner(static_cast<std::size_t>(callers), length);
    if (static_cast<double>(run.returns.size()) < callers) {
      most_callers = run.returns.size();
      callers = static_cast<double>(most_callers);
    }
    if (most_callers < 2) {
      break;
    }
    const double per_second = steady_throughput(run, timing.alone);
    if (const double merit = per_second * (is_final ? 1 : kTrustInSearchRun); merit > best) {
      best = merit;
      interval = from_seconds(1 / per_second);
      timing.callers = run.returns.size();
      timing.per_second = per_second;
      timing.limit = limit_of(run, timing.alone / interval);
    }
    final_runs += is_final ? 1 : 0;
  }
  return best > 0 ? std::optional(timing) : std::nullopt;
}

}  // namespace p11emu::clients
