#include "emulator/replay/uncertainty.h"

#include <chrono>
#include <future>

namespace p11emu {
namespace {

constexpr double kNotableInTotal = 0.02;
constexpr double kNotableInP99 = 0.1;
// A request that waits for this share of the run, and for so many of its kind, is in a backlog.
constexpr double kBacklogOfRun = 0.1;
constexpr double kBacklogOfOperations = 10;

bool differs(Duration time, Duration usual, double share) {
  return std::chrono::abs(time - usual) > usual * share;
}

// Returns whether any differs notably.
bool include_percentiles(const Prediction& other, bool is_behind, const Prediction& likeliest,
                         Uncertainty& uncertainty) {
  bool is_notable = false;
  const auto include = [&](const Latencies& its, const Latencies& usual, Uncertainty::Ends& ends) {
    ends.include(its.percentile(kP99));
    is_notable = is_notable || differs(its.percentile(kP99), usual.percentile(kP99), kNotableInP99);
  };
  for (std::size_t index = 0; index < uncertainty.p99.size(); ++index) {
    const OperationTimes::Kind& usual = likeliest.operations.kinds[index];
    if (const OperationTimes::Kind* its = other.operations.find(usual.example)) {
      include(its->in_calls, usual.in_calls, uncertainty.p99[index].in_calls);
      include(its->with_waits, usual.with_waits, uncertainty.p99[index].with_waits);
      if (Duration& most = uncertainty.p99[index].if_behind; is_behind) {
        most = std::max(most, its->with_waits.percentile(kP99));
      }
    }
  }
  return is_notable;
}

}  // namespace

std::optional<Duration> slowest_p99(const OperationTimes& times) {
  std::optional<Duration> slowest;
  for (const OperationTimes::Kind& kind : times.kinds) {
    if (!kind.is_priced || times.left_out > 0) {
      return std::nullopt;
    }
    slowest = std::max(slowest.value_or(Duration()), kind.in_calls.percentile(kP99));
  }
  return slowest;
}

std::optional<Duration> longest_backlog(const Prediction& prediction, const Pacing& pacing) {
  if (pacing.waits != Pacing::Waits::kEndAtArrivals) {
    return std::nullopt;
  }
  std::optional<Duration> longest;
  for (const OperationTimes::Kind& kind : prediction.operations.kinds) {
    if (const Duration time = kind.with_waits.longest();
        time > prediction.total_time * kBacklogOfRun &&
        time > kind.in_calls.shortest() * kBacklogOfOperations) {
      longest = std::max(longest.value_or(time), time);
    }
  }
  return longest;
}

Uncertainty uncertainty_of(const Trace& trace, const Scenario& scenario,
                           const Prediction& likeliest, const Readings& readings) {
  const std::vector<Readings::Other>& others = readings.others;
  using Ends = Uncertainty::Ends;
  Uncertainty uncertainty{Ends(likeliest.total_time), Ends(likeliest.spent.total())};
  for (const OperationTimes::Kind& kind : likeliest.operations.kinds) {
    uncertainty.p99.push_back(
        {Ends(kind.in_calls.percentile(kP99)), Ends(kind.with_waits.percentile(kP99))});
  }
  std::vector<std::future<Prediction>> replays;
  for (const Readings::Other& reading : others) {
    replays.push_back(std::async([&] {
      Scenario changed = scenario;
      changed.pacing = reading.pacing;
      return replay(trace, changed);
    }));
  }
  Scenario slowest = scenario;
  for (std::size_t index = 0; index < others.size(); ++index) {
    const Readings::Other& reading = others[index];
    const Prediction other = replays[index].get();
    const bool is_backlog = reading.doubt == Readings::Doubt::kBacklog;
    uncertainty.may_be_backlog = uncertainty.may_be_backlog || is_backlog;
    if (reading.only_if_slower && other.total_time <= likeliest.total_time) {
      continue;
    }
    if (other.total_time > uncertainty.total.most) {
      slowest.pacing = reading.pacing;
    }
    uncertainty.total.include(other.total_time);
    uncertainty.in_calls.include(other.spent.total());
    uncertainty.may_refuse_more =
        uncertainty.may_refuse_more || other.refusals.count() > likeliest.refusals.count();
    // The arrivals of a backlog are made up, so its waits say nothing.
    const bool is_behind = !is_backlog && longest_backlog(other, reading.pacing).has_value();
    if (!include_percentiles(other, is_behind, likeliest, uncertainty) &&
        !differs(other.total_time, likeliest.total_time, kNotableInTotal)) {
      continue;
    }
    if (const auto known =
            std::ranges::find(uncertainty.causes, reading.doubt, &Uncertainty::Cause::doubt);
        known != uncertainty.causes.end()) {
      known->total.include(other.total_time);
    } else {
      uncertainty.causes.push_back({reading.doubt, Ends(other.total_time)});
    }
  }
  // These take time between the calls, and leave the device's own times as they are.
  const auto add_to_slowest = [&](Readings::Doubt doubt, bool Pacing::*setting) {
    slowest.pacing.*setting = true;
    const Duration total = replay(trace, slowest).total_time;
    if (total > uncertainty.total.most * (1 + kNotableInTotal)) {
      uncertainty.causes.push_back({doubt, Ends(total)});
    }
    uncertainty.total.include(std::max(total, likeliest.total_time));
  };
  if (readings.host_may_be_busy) {
    add_to_slowest(Readings::Doubt::kBusyHost, &Pacing::keeps_stalls);
  }
  if (readings.may_be_emulated) {
    add_to_slowest(Readings::Doubt::kEmulation, &Pacing::counts_host_work);
  }
  return uncertainty;
}

}  // namespace p11emu
