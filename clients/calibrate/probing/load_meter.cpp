#include "clients/calibrate/probing/load_meter.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/load/callers.h"
#include "clients/load/saturation.h"
#include "emulator/profile.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostCallers = 64;
// Twice the callers must bring this much more, or the device is saturated. One run may have been
// held up by the host, so it takes two in a row to tell.
constexpr double kLeastGain = 1.1;
constexpr int kRunsWithoutGain = 2;
// The host can only lower the throughput, so the best of these counts.
constexpr int kFinalRuns = 3;
// The search for the number of callers uses short runs, and leaves the rest for longer ones.
constexpr double kShareOfSearchRun = 1.0 / 14;
constexpr Duration kLongestSearchRun = 100ms;
constexpr Duration kLongestRun = 250ms;
// Starting and stopping idles the device for up to one operation.
constexpr double kOperationsInSearchRun = 8;
constexpr double kOperationsInRun = 60;

std::optional<LoadTiming> measure(const Connection& connection, const LoadTask& task,
                                  const Budget& budget, std::vector<std::string>& notes) {
  LoadTiming timing = task.timing;
  const std::size_t most = std::clamp<std::size_t>(
      session_limit_of(connection.token()).value_or(kMaxSessions) / 2, 2, kMostCallers);
  ThreadCallers callers(connection, task.operations);
  std::vector<ThroughputPoint> points = {{1, 1 / to_seconds(timing.alone)}};
  // A run ends once every caller has returned, and at worst they take turns.
  const auto longest_run = [&](std::size_t count) {
    return budget.remaining() -
           from_seconds(static_cast<double>(count + 1) / points.back().per_second);
  };
  const auto run = [&](std::size_t count, Duration length) {
    const LoadResult result = callers.run(count, {std::min(length, longest_run(count))});
    return ThroughputPoint{count, result.per_second, result.runnable};
  };

  const Duration search_run =
      std::max(timing.alone * kOperationsInSearchRun,
               std::min(budget.length() * kShareOfSearchRun, kLongestSearchRun));
  timing.per_second = points[0].per_second;
  for (int without_gain = 0; without_gain < kRunsWithoutGain;) {
    const std::size_t wanted = std::min(points.back().callers * 2, most);
    const std::size_t count =
        longest_run(wanted) > timing.alone ? callers.grow_to(wanted, budget) : 0;
    if (count <= points.back().callers) {
      break;
    }
    points.push_back(run(count, std::min(search_run, budget.remaining() / 3)));
    without_gain = points.back().per_second > timing.per_second * kLeastGain ? 0 : without_gain + 1;
    timing.per_second = std::max(timing.per_second, points.back().per_second);
  }
  if (points.size() == 1) {
    return std::nullopt;
  }
  timing.callers = points.back().callers;
  for (int done = 0; done < kFinalRuns && longest_run(timing.callers) > search_run; ++done) {
    points.back() = run(timing.callers, std::max(kLongestRun, timing.alone * kOperationsInRun));
    timing.per_second = std::max(timing.per_second, points.back().per_second);
  }

  const Limit limit = find_saturation(points, host_cores()).limit;
  if (limit != Limit::kDevice) {
    notes.push_back(fmt::format(
        "{} at {}: with {} callers, {}, so the device may do more at once than the profile says.",
        timing.algorithm.name(), cell_text(timing.size), timing.callers,
        limit == Limit::kHostCores ? "the host's cores were all busy" : "throughput still rose"));
  }
  return timing;
}

}  // namespace

LoadMeter thread_load_meter(const Connection& connection) {
  return std::bind_front(measure, std::cref(connection));
}

std::optional<std::uint32_t> session_limit_of(const Token& token) {
  const CK_ULONG limit = token.info.ulMaxSessionCount;
  return limit == CK_EFFECTIVELY_INFINITE || limit > kMaxSessions
             ? std::nullopt
             : std::optional(static_cast<std::uint32_t>(limit));
}

}  // namespace p11emu::clients
