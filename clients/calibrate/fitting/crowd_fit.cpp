#include "clients/calibrate/fitting/crowd_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "clients/calibrate/fitting/modelled_callers.h"
#include "clients/measure/statistics/summary.h"
#include "clients/measure/steps/modelled_calls.h"
#include "clients/report/report.h"
#include "emulator/breakdown.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

constexpr double kToleratedError = 0.05;
// With a greater gain the callers hardly met, so the device may do more.
constexpr double kGainOfFreeCallers = kCrowd * 0.88;
// A gain of 1.9 is that of two engines.
constexpr double kGainLostToChance = 0.15;
// No driver polls through so long a wait, so work that keeps a processor busy for it is the host's.
constexpr Duration kLongestPolling = 500us;
constexpr double kShareOfOwnWork = 0.8;
// If a lone caller waits for a processor for more of its time, other programs had the host.
constexpr double kMostQueued = 0.25;

constexpr std::size_t kRoundsOfEach = 60;
constexpr double kWidestScale = 4;
constexpr int kHalvings = 9;
constexpr double kOverlapSteps = 1000;
constexpr double kLeastOverlap = -3;

double modelled_gain(const Profile& profile, const CrowdTiming& crowd) {
  const std::vector<Call> calls = all_calls_of(crowd.steps);
  const auto rate = [&](std::size_t callers) {
    return steady_throughput(run_callers(profile, calls, callers, Duration::max(), kRoundsOfEach),
                             crowd.alone);
  };
  return rate(kCrowd) / rate(1);
}

// Among the loads of one kind that the device limited.
double worst_load_error(const Profile& profile, std::span<const LoadTiming> loads) {
  double worst = 0;
  for (const LoadTiming& load : loads) {
    if (load.limit == Limit::kDevice) {
      const LoadRun run = run_callers(
          profile, single_part_calls(load.algorithm, load.size, load.key_bits), load.callers);
      worst = std::max(worst, std::abs(steady_throughput(run, load.alone) / load.per_second - 1));
    }
  }
  return worst;
}

// Otherwise the limit is this host's, on a device that may do more.
bool shows_the_module(const ModuleTimings& seen) {
  return !seen.mix->fills_host || std::ranges::any_of(seen.crowds, [](const CrowdTiming& each) {
    return each.lone_running > kShareOfOwnWork && each.alone > kLongestPolling;
  }) || std::ranges::all_of(seen.loads, [](const LoadTiming& load) {
    return load.limit == Limit::kHostCores;
  });
}

class CrowdFitter {
 public:
  CrowdFitter(DeviceFit& fit, const ModuleTimings& seen) : fit_(fit), seen_(seen) {}

  void fit() {
    share_one_kind_of_engine();
    usual_hold_ = hold_in(*seen_.mix);
    for (const CrowdTiming& crowd : seen_.crowds) {
      const Step& step = crowd.steps.front();
      if (step.action == Action::kUnwrap) {
        call_holds_[Function::C_UnwrapKey] = hold_in(crowd);
      } else if (step.action != Action::kDerive || !is_priced_by_function(step)) {
        holds_.emplace(step.algorithm, hold_in(crowd));
      }
    }
    // Different kinds of work may get in each other's way more, or less, than their like.
    double low = 1 / kWidestScale;
    double high = kWidestScale;
    for (int halving = 0; halving < kHalvings; ++halving) {
      const double scale = std::sqrt(low * high);
      set_overlaps(scale);
      (modelled_gain(profile_, *seen_.mix) > median_of(seen_.mix->gains) ? low : high) = scale;
    }
  }

 private:
  void share_one_kind_of_engine() {
    double least = median_of(seen_.mix->gains);
    // Where the cores are the limit, each is an engine. Fewer engines with more overlap would need
    // more callers at work than the cores can run.
    if (!seen_.mix->fills_host) {
      for (const CrowdTiming& crowd : seen_.crowds) {
        least = std::min(least, crowd.gains.back());
      }
    }
    profile_.engines = {
        {"main", std::max(1U, static_cast<std::uint32_t>(least + kGainLostToChance))}};
    for (const Algorithm algorithm : fit_.priced) {
      std::optional<EngineId>& engine = fit_.costs_of(algorithm).engine;
      engine = engine ? std::optional(kMainEngine) : std::nullopt;
    }
    // The overlaps take its place.
    profile_.device.setup += std::exchange(profile_.bus.round_trip, {});
  }

  // The share of its service for which the work must hold an engine, to have its gain.
  [[nodiscard]] double hold_in(const CrowdTiming& crowd) const {
    const Breakdown parts = break_down(profile_, all_calls_of(crowd.steps));
    const Duration service = parts.total() - parts.driver_call - parts.host_compute;
    return parts.total() / std::max(service, Duration(1)) * profile_.engines[kMainEngine].count /
           median_of(crowd.gains);
  }

  // A cipher, digest or MAC that had no crowd of its own behaves as one that had.
  [[nodiscard]] double hold_of(Algorithm algorithm) const {
    if (holds_.contains(algorithm)) {
      return holds_.at(algorithm);
    }
    const auto like = std::ranges::find_if(holds_, [&](const auto& each) {
      return is_bulk(algorithm) && each.first.family() == algorithm.family();
    });
    return like == holds_.end() ? usual_hold_ : like->second;
  }

  void set_overlaps(double scale) {
    const auto overlap_for = [&](double hold) {
      return std::round(std::clamp(1 - hold * scale, kLeastOverlap, 1.0) * kOverlapSteps) /
             kOverlapSteps;
    };
    for (const Algorithm algorithm : fit_.priced) {
      AlgorithmProfile& costs = fit_.costs_of(algorithm);
      costs.overlap = costs.on_host() ? 0 : overlap_for(hold_of(algorithm));
    }
    for (auto& [function, cost] : profile_.calls) {
      // Those that add to an algorithm take its overlap.
      if (!cost.on_host && (!adds_to_its_algorithm(function) || call_holds_.contains(function))) {
        cost.overlap =
            overlap_for(call_holds_.contains(function) ? call_holds_.at(function) : usual_hold_);
      }
    }
  }

  DeviceFit& fit_;
  Profile& profile_ = fit_.hardware;
  const ModuleTimings& seen_;
  std::map<Algorithm, double> holds_;
  std::map<Function, double> call_holds_;
  double usual_hold_ = 1;
};

}  // namespace

bool fit_crowds(DeviceFit& fit, const ModuleTimings& seen) {
  if (!seen.mix || !shows_the_module(seen)) {
    return false;
  }
  if (seen.mix->lone_queued > kMostQueued) {
    fit.assumptions.emplace_back(
        "Other programs kept the host busy, so the throughput of mixed work was not fitted.");
    return false;
  }
  const std::vector<double>& gains = seen.mix->gains;
  const double gain = median_of(gains);
  const double before = modelled_gain(fit.hardware, *seen.mix);
  // All runs but one must agree that it is wrong.
  const std::size_t odd = gains.size() > 2 ? 1 : 0;
  if (gain > kGainOfFreeCallers ||
      (before < gains[gains.size() - 1 - odd] * (1 + kToleratedError) &&
       before > gains[odd] * (1 - kToleratedError))) {
    return false;
  }
  const Profile of_loads = fit.hardware;
  CrowdFitter(fit, seen).fit();
  // A disturbed mix must not cost a device the round trip that its loads have shown.
  if (const double gained = std::abs(before / gain - 1);
      worst_load_error(fit.hardware, seen.loads) >
      worst_load_error(of_loads, seen.loads) + gained) {
    fit.hardware = of_loads;
    fit.assumptions.push_back(fmt::format(
        "The profile is {} off the throughput of mixed work. Fitting that would put it further off "
        "the loads of one kind.",
        cell_text(Share{gained})));
    return false;
  }
  fit.assumptions.push_back(fmt::format(
      "On mixed work, {0} callers got through {1:.2f} times as much as one, where the loads of one "
      "kind made it {2:.2f}. So all work shares the engines, and `overlap` is fitted to {0} "
      "callers{3}.",
      kCrowd, gain, before, seen.mix->fills_host ? " on this host's cores" : ""));
  if (const double error = modelled_gain(fit.hardware, *seen.mix) / gain - 1;
      std::abs(error) > kToleratedError) {
    fit.assumptions.push_back(fmt::format(
        "Even so, the profile is {} off the throughput of that work.", cell_text(Share{error})));
  }
  return true;
}

}  // namespace p11emu::clients
