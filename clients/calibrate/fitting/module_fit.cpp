#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "clients/calibrate/fitting/crowd_fit.h"
#include "clients/calibrate/fitting/device_fit.h"
#include "clients/calibrate/fitting/extras_fit.h"
#include "clients/calibrate/fitting/load_fit.h"
#include "clients/calibrate/fitting/staircase.h"
#include "clients/measure/statistics/summary.h"
#include "clients/measure/steps/step.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

// An operation that takes less than either, beyond its calls, never left the host.
constexpr Duration kShortestTrip = 1500ns;
constexpr double kLeastShareOfTrip = 0.1;

// The height of a step is known only roughly.
constexpr double kMostStepsOverTime = 2;

constexpr double kLeastJitter = 0.01;
constexpr double kMostJitter = 1;
constexpr std::size_t kFewestSamplesForJitter = 8;
constexpr double kRoughMedian = 0.1;

class ModuleFitter {
 public:
  ModuleFitter(std::vector<SizeSweep> sweeps, const ModuleTimings& timings)
      : sweeps_(std::move(sweeps)), seen_(timings) {}

  DeviceFit fit() && {
    fit_driver();
    if (seen_.staircase) {
      fit_staircase(hardware_, *seen_.staircase, rough_trip_);
      drop_steps_that_do_not_recur();
    }
    // The times under load may show the bus, and the bus changes the costs.
    hardware_.bus.bandwidth = share(loads(/*public_key=*/false), rough_trip_).bus;
    if (!bus_is_known() && hardware_.bus.fifo_depth) {
      std::vector<SizeSweep> on_device = {sweep_of(*seen_.staircase)};
      std::ranges::copy_if(sweeps_, std::back_inserter(on_device), [this](const SizeSweep& sweep) {
        return is_bulk(sweep.algorithm) && !is_on_host(sweep);
      });
      hardware_.bus.bandwidth = bus_in_pipeline(hardware_, on_device);
    }
    fit_sweeps();
    split_trip();
    if (fit_jitter()) {
      fit_sweeps();
      split_trip();
    }
    fit_public_key_engines();
    fit_.price_sweeps();
    fit_calls(fit_, seen_);
    fit_key_calls(fit_, seen_);
    fit_token_keys(fit_, seen_);
    fit_tails(fit_, seen_);
    // A spread is of the service, which that changes.
    if (fit_crowds(fit_, seen_)) {
      fit_tails(fit_, seen_);
    }
    fit_dual();
    state_assumptions();
    return std::move(fit_);
  }

 private:
  [[nodiscard]] bool bus_is_known() const {
    return std::isfinite(hardware_.bus.bandwidth.per_second);
  }

  // For all its key sizes alike: with a large key, the host can take as long as a trip.
  [[nodiscard]] bool is_on_host(const SizeSweep& sweep) const {
    return std::ranges::any_of(sweeps_, [&](const SizeSweep& other) {
      return other.algorithm == sweep.algorithm && is_faster_than_a_trip(other);
    });
  }

  [[nodiscard]] bool is_faster_than_a_trip(const SizeSweep& sweep) const {
    const auto calls = static_cast<double>(single_part_calls(sweep.algorithm, {}).size());
    return sweep.points.front().time - seen_.call * calls <
           std::max(kShortestTrip, seen_.steps ? rough_trip_ * kLeastShareOfTrip : Duration());
  }

  [[nodiscard]] std::vector<LoadTiming> loads(bool public_key) const {
    std::vector<LoadTiming> chosen;
    for (LoadTiming load : seen_.loads) {
      const auto sweep = std::ranges::find_if(sweeps_, [&](const SizeSweep& each) {
        return each.algorithm == load.algorithm && each.key_bits == load.key_bits;
      });
      if ((load.algorithm.family() == Family::kPublicKey) == public_key && !is_on_host(*sweep)) {
        // Throughput goes by the mean, which the sweeps hold once the jitter is known.
        const auto point = std::ranges::find(sweep->points, load.size, &SizePoint::size);
        load.alone = point->time;
        chosen.push_back(load);
      }
    }
    return chosen;
  }

  [[nodiscard]] Sharing share(const std::vector<LoadTiming>& loads, Duration longest_trip) const {
    return fit_sharing(hardware_, loads, {}, longest_trip);
  }

  void fit_driver() {
    hardware_.driver.call = seen_.call;
    hardware_.device.multipart = seen_.multipart;
    hardware_.device.max_sessions = seen_.max_sessions;
    if (!seen_.steps) {
      rough_trip_ = std::max(Duration::zero(), sweeps_[0].points[0].time - seen_.call * 2);
      return;
    }
    const StepTimings& steps = *seen_.steps;
    const Duration init = steps.init - seen_.call;
    rough_trip_ =
        std::max(Duration::zero(), steps.update.value_or(steps.whole - steps.init) - seen_.call);
    // The other call also has bytes to work on, so it may take much longer than a trip.
    if (init > std::max({kShortestTrip, seen_.call * kLeastShareOfTrip, rough_trip_ / 4})) {
      hardware_.driver.init = InitMode::kRequest;
      rough_trip_ = std::min(rough_trip_, init);
    }
  }

  // A true step comes again all the way up, so the longest operation has time for all of them.
  void drop_steps_that_do_not_recur() {
    const SizePoint& longest =
        std::ranges::find(sweeps_, seen_.staircase->algorithm, &SizeSweep::algorithm)
            ->points.back();
    const auto is_false = [&](std::optional<ByteCount> every, Duration step) {
      return every && step * (longest.size / *every) > longest.time * kMostStepsOverTime;
    };
    if (is_false(hardware_.driver.max_request, hardware_.device.setup)) {
      hardware_.driver.max_request.reset();
      hardware_.device.setup = {};
    }
    if (is_false(hardware_.bus.fifo_depth, hardware_.bus.burst_overhead)) {
      hardware_.bus = {};
    }
  }

  void fit_sweeps() {
    // To a lone caller, the round trip is part of the setup.
    hardware_.device.setup += std::exchange(hardware_.bus.round_trip, {});
    fit_.sweeps.clear();
    for (const SizeSweep& sweep : sweeps_) {
      fit_.sweeps.push_back(fit_sweep(hardware_, sweep, is_on_host(sweep)));
    }
  }

  void split_trip() {
    Duration trip = fit_.cheapest_trip().value_or(Duration());
    // An update makes one request and finishes nothing.
    if (seen_.steps && seen_.steps->update) {
      const StepTimings& steps = *seen_.steps;
      const auto of = std::ranges::find_if(
          fit_.sweeps, [&](const SweepFit& fit) { return fit.sweep.algorithm == steps.algorithm; });
      if (of->engine) {
        const Duration beyond_update = steps.whole - *steps.update - seen_.call;
        trip = std::clamp(of->costs.fixed - beyond_update, Duration(), trip);
      }
    }
    const auto bulk = loads(/*public_key=*/false);
    const Sharing sharing = share(bulk.empty() ? loads(/*public_key=*/true) : bulk, trip);
    hardware_.engines[kMainEngine].count = sharing.engines;
    hardware_.bus.round_trip = sharing.round_trip;
    hardware_.device.setup = fit_.has_bulk_request() ? trip - sharing.round_trip : Duration();
  }

  // The model's times are means, which jitter lifts above the medians that were measured. Returns
  // whether there is any. An algorithm with a tail of its own keeps its medians.
  bool fit_jitter() {
    std::map<Algorithm, std::vector<std::pair<SizePoint*, Duration>>> services;
    std::vector<double> jitters;
    for (std::size_t index = 0; index < sweeps_.size(); ++index) {
      SizeSweep& sweep = sweeps_[index];
      for (SizePoint& point : fit_.sweeps[index].engine ? sweep.points : std::span<SizePoint>()) {
        const Breakdown parts =
            break_down(hardware_, single_part_calls(sweep.algorithm, point.size, sweep.key_bits));
        const Duration service = point.time - parts.driver_call - parts.round_trip;
        // The sum of several requests varies less, and elsewhere the host's noise counts too.
        if (parts.requests <= 2 && service > point.time / 2 &&
            point.samples >= kFewestSamplesForJitter) {
          jitters.push_back(point.spread / service);
        }
        services[sweep.algorithm].emplace_back(&point, std::max(Duration(), service));
      }
    }
    const double jitter = jitters.empty() ? 0 : std::min(kMostJitter, median_of(jitters));
    if (jitter < kLeastJitter) {
      return false;
    }
    hardware_.device.jitter = jitter;
    for (const auto& [algorithm, points] : services) {
      if (with_own_tail(algorithm, hardware_, seen_) == nullptr) {
        for (const auto& [point, service] : points) {
          point->time += service * (std::hypot(1, jitter) - 1);
        }
      }
    }
    return true;
  }

  // Those of one kind are taken to share their engines, whichever of them was loaded.
  static std::string_view engine_kind_for(Algorithm algorithm) {
    const CK_KEY_TYPE type = key_type_for(algorithm);
    return algorithm.is_a("post-quantum") ? "post_quantum"
           : type == CKK_RSA              ? "rsa"
           : type == CKK_EC               ? "ecdsa"
                                          : "";
  }

  void fit_public_key_engines() {
    const Duration trip = hardware_.bus.round_trip;
    for (const LoadTiming& load : loads(/*public_key=*/true)) {
      const std::uint32_t count = fit_sharing(hardware_, {&load, 1}, trip, trip).engines;
      // Unless the device was the limit, it may have more engines than the callers could show.
      const std::uint32_t main = hardware_.engines[kMainEngine].count;
      if (count == main || (count < main && load.limit != Limit::kDevice)) {
        continue;
      }
      const std::string_view kind = engine_kind_for(load.algorithm);
      for (SweepFit& fit : fit_.sweeps) {
        if (fit.engine && engine_kind_for(fit.sweep.algorithm) == kind) {
          fit.engine = static_cast<EngineId>(hardware_.engines.size());
        }
      }
      hardware_.engines.push_back({std::string(kind), count});
    }
  }

  void fit_dual() {
    const DualVerdict verdict = seen_.dual;
    if (verdict == DualVerdict::kUnclear) {
      assume("The dual call was not measured or was unclear, so it is taken to be serial.");
    } else if (verdict == DualVerdict::kUnsupported) {
      assume("The module refuses dual calls. Here they cost as much as the two calls.");
      hardware_.device.dual = DualMode::kTwoPass;
    } else if (verdict != DualVerdict::kSerial) {
      hardware_.device.dual =
          verdict == DualVerdict::kTwoPass ? DualMode::kTwoPass : DualMode::kParallel;
    }
  }

  void assume(std::string sentence) { fit_.assumptions.push_back(std::move(sentence)); }

  void state_limits(const std::vector<LoadTiming>& loads, std::string_view kind) {
    const auto count = [&](Limit limit) {
      return std::ranges::count(loads, limit, &LoadTiming::limit);
    };
    if (!loads.empty() && count(Limit::kDevice) == 0) {
      assume(fmt::format(
          "The host's cores or the number of callers limited all {} loads, so the device may do "
          "more at once than the profile says.",
          kind));
    } else if (count(Limit::kHostCores) > 0) {
      assume(fmt::format(
          "The host's cores limited {} of {} {} loads, so the engines and the round trip come from "
          "the others.",
          count(Limit::kHostCores), loads.size(), kind));
    }
  }

  void state_assumptions() {
    fit_.knows_engines = !seen_.loads.empty();
    assume(seen_.loads.empty()
               ? "Several callers were not measured, so one engine is assumed, and setup includes "
                 "the driver's cost for a request and the round trip."
               : "round_trip includes the driver's cost for a request: callers overlap in both.");
    state_limits(loads(/*public_key=*/false), "bulk");
    state_limits(loads(/*public_key=*/true), "public-key");
    assume(bus_is_known() ? "Each throughput includes the driver's copying."
                          : "The bus's bandwidth did not show, so each throughput includes the "
                            "bus and the driver's copying.");
    if (!hardware_.bus.fifo_depth) {
      assume("No FIFO showed as steps in the times.");
    }
    if (!seen_.steps) {
      assume("C_*Init was not timed by itself, so it is taken to make no request.");
    }
    if (seen_.every_call_waits) {
      assume(
          "Every call waits for another process, so Init counts as a request. A size query or a "
          "refusal waits too, but is free in this profile.");
    }
    state_what_objects_add();
    state_luck_of_rsa_keys();
    assume("Queue depth, rate limits and time-outs are not measured.");
  }

  void state_what_objects_add() {
    if (std::ranges::none_of(seen_.operations, [](const OperationTiming& each) {
          return each.with_token_key.has_value();
        })) {
      assume(
          "No token key was timed, so one costs as a session key. Name one with --key, or allow "
          "--token-objects.");
    }
    const SearchTiming& search = seen_.search;
    if (hardware_.calls.contains(Function::C_FindObjectsInit) && !search.per_token_object) {
      assume(fmt::format(
          "Searches were timed among the token's {} objects. What a further token object adds is "
          "not known{}.",
          search.objects, search.per_session_object ? ", so it counts as a session object" : ""));
    }
  }

  void state_luck_of_rsa_keys() {
    for (const OperationTiming& timing : seen_.operations) {
      const Summary summary = summarise(timing.times, timing.times);
      if (timing.step.algorithm == "rsa-keygen" &&
          (timing.times.size() < kFewestSamplesForJitter ||
           summary.uncertainty > summary.median * kRoughMedian)) {
        assume(fmt::format(
            "The time of rsa-keygen varies widely on real devices, and rests on {} of {} bits. "
            "For a better one, calibrate with --algorithms rsa-keygen and a long --budget.",
            timing.times.size() == 1 ? "one key" : fmt::format("{} keys", timing.times.size()),
            timing.step.key_bits));
      }
    }
  }

  std::vector<SizeSweep> sweeps_;
  const ModuleTimings& seen_;
  DeviceFit fit_;
  Profile& hardware_ = fit_.hardware;
  // The cost of a request with a few bytes, before anything is fitted.
  Duration rough_trip_{};
};

}  // namespace

DeviceFit fit_module(std::vector<SizeSweep> sweeps, const ModuleTimings& timings) {
  return ModuleFitter(std::move(sweeps), timings).fit();
}

}  // namespace p11emu::clients
