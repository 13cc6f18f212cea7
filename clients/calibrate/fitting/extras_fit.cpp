#include "clients/calibrate/fitting/extras_fit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "clients/calibrate/fitting/tail_fit.h"
#include "clients/measure/statistics/summary.h"
#include "clients/measure/steps/modelled_calls.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;
using enum Function;

// A call that takes less than any of these, beyond the driver's charge, made no request.
constexpr Duration kShortestRequest = 1500ns;
constexpr double kLeastShareOfRequest = 0.9;
constexpr double kLeastShareOfCall = 0.1;

constexpr std::array kSearchCalls = {C_FindObjectsInit, C_FindObjects, C_FindObjectsFinal};

// Takes the share of the objects that were there out of a search's calls.
void fit_search(Profile& profile, const SearchTiming& search) {
  if (!search.per_session_object && !search.per_token_object) {
    return;
  }
  Duration all{};
  for (const Function function : kSearchCalls) {
    all += profile.calls.at(function).per_op;
  }
  CallCost& init = profile.calls.at(C_FindObjectsInit);
  init.per_object =
      search.per_session_object.value_or(search.per_token_object.value_or(Duration()));
  init.per_token_object = search.per_token_object;
  Duration counted = std::min(
      all, search.per_token_object.value_or(init.per_object) * static_cast<double>(search.objects));
  for (const Function function : kSearchCalls) {
    Duration& per_op = profile.calls.at(function).per_op;
    const Duration taken = std::min(per_op, counted);
    per_op -= taken;
    counted -= taken;
  }
}

const OperationTiming* first_that(const ModuleTimings& seen, const auto& suits) {
  const auto found = std::ranges::find_if(seen.operations, suits, &OperationTiming::step);
  return found == seen.operations.end() ? nullptr : &*found;
}

// What the profile does not yet account for.
Duration rest_of(const OperationTiming& timing, const Profile& profile) {
  return median_of(timing.times) - break_down(profile, timed_calls_of(timing.step)).total();
}

void fit_key_wrap(DeviceFit& fit, const OperationTiming& wrap, const ModuleTimings& seen) {
  const Algorithm algorithm = wrap.step.algorithm;
  const OperationTiming* unwrap = first_that(seen, [&](const Step& step) {
    return step.action == Action::kUnwrap && step.algorithm == algorithm;
  });
  const auto least_rest = [&] {
    return std::min(rest_of(wrap, fit.hardware),
                    rest_of(unwrap == nullptr ? wrap : *unwrap, fit.hardware));
  };
  const Duration trip = fit.hardware.device.setup + fit.hardware.bus.round_trip;
  if (least_rest() < -trip * (1 - kLeastShareOfRequest)) {
    fit.costs_of(algorithm).engine.reset();
  }
  const Duration per_op = std::max(Duration(), least_rest());
  fit.costs_of(algorithm).per_op[0] = per_op;
  fit.priced.push_back(algorithm);
}

// The sweeps of the other derivations have it in them.
Duration take_from_derivations(DeviceFit& fit, Duration time) {
  std::vector<Duration*> prices;
  for (const Algorithm algorithm : std::to_array<Algorithm>({"ecdh", "dh", "hkdf"})) {
    for (auto& [bits, per_op] : fit.costs_of(algorithm).per_op) {
      prices.push_back(&per_op);
      // What is left must still show how the price grows with the key.
      time = std::min(time, per_op * kLeastShareOfRequest);
    }
  }
  for (Duration* per_op : prices) {
    *per_op -= time;
  }
  return time;
}

}  // namespace

void fit_calls(DeviceFit& fit, const ModuleTimings& seen) {
  Profile& profile = fit.hardware;
  const Duration trip = profile.device.setup + profile.bus.round_trip;
  for (const auto& [function, timing] : seen.management) {
    const Duration median = median_of(timing.times);
    const Duration own = median - seen.call;
    CallCost& cost = profile.calls[function];
    cost.on_host =
        !seen.every_call_waits && own <= std::max({kShortestRequest, trip * kLeastShareOfRequest,
                                                   seen.call * kLeastShareOfCall});
    cost.per_op = std::max(Duration(), cost.on_host ? own : own - trip);
    if (timing.with_token_object) {
      cost.token_object = *timing.with_token_object - median;
    }
  }
  if (profile.calls.contains(C_FindObjectsInit)) {
    fit_search(profile, seen.search);
  }
}

void fit_key_calls(DeviceFit& fit, const ModuleTimings& seen) {
  for (const OperationTiming& timing : seen.operations) {
    const Step& step = timing.step;
    if (step.action == Action::kWrap && !step.uses_key_pair()) {
      fit_key_wrap(fit, timing, seen);
    }
    const Function function = timed_calls_of(step).back().function;
    if (is_priced_by_function(step) && fit.is_priced(step.algorithm) &&
        !fit.hardware.calls.contains(function)) {
      const Duration rest = std::max(Duration(), rest_of(timing, fit.hardware));
      fit.hardware.calls[function] = {
          .per_op = function == C_DeriveKey ? take_from_derivations(fit, rest) : rest,
          .on_host = fit.hardware[step.algorithm].on_host()};
    }
  }
}

void fit_token_keys(DeviceFit& fit, const ModuleTimings& seen) {
  for (const OperationTiming& timing : seen.operations) {
    std::optional<Duration>& added = fit.costs_of(timing.step.algorithm).token_key;
    if (timing.with_token_key && !added) {
      added = *timing.with_token_key - median_of(timing.times);
    }
  }
}

// The usual key size comes first, and its longest input has the least of the host's noise in it.
const OperationTiming* with_own_tail(Algorithm algorithm, const Profile& profile,
                                     const ModuleTimings& seen) {
  const OperationTiming* chosen = nullptr;
  for (const OperationTiming& timing : seen.operations) {
    const Step& step = timing.step;
    const bool is_its_own =
        !is_priced_by_function(step) || (step.action == Action::kWrap && !step.uses_key_pair());
    if (step.algorithm == algorithm && is_its_own &&
        (chosen == nullptr || (!step.uses_key_pair() && step.bytes > chosen->step.bytes))) {
      chosen = &timing;
    }
  }
  return chosen != nullptr &&
                 differs_from_jitter(
                     spread_in(chosen->times, profile, timed_calls_of(chosen->step)),
                     chosen->times.size(), profile[algorithm].on_host() ? 0 : profile.device.jitter)
             ? chosen
             : nullptr;
}

void fit_tails(DeviceFit& fit, const ModuleTimings& seen) {
  Profile& profile = fit.hardware;
  for (const Algorithm algorithm : fit.priced) {
    if (const OperationTiming* timing = with_own_tail(algorithm, profile, seen)) {
      fit.costs_of(algorithm).spread =
          spread_in(timing->times, profile, timed_calls_of(timing->step));
    }
  }
  // Their prices are medians, which a spread keeps and the jitter does not.
  const auto fit_call = [&](const std::vector<Duration>& times, const std::vector<Call>& calls) {
    CallCost& cost = profile.calls.at(calls.back().function);
    const Spread spread = spread_in(times, profile, calls);
    const bool varies = differs_from_jitter(spread, times.size(), 0) ||
                        (!cost.on_host && profile.device.jitter > 0);
    if (varies && !(cost.on_host && cost.per_op < kShortestRequest)) {
      cost.spread = spread;
    }
  };
  for (const auto& [function, timing] : seen.management) {
    fit_call(timing.times, {{.function = function}});
  }
  const auto unwraps = [](const Step& step) { return step.action == Action::kUnwrap; };
  if (const OperationTiming* unwrap = first_that(seen, unwraps);
      unwrap != nullptr && profile.calls.contains(C_UnwrapKey)) {
    fit_call(unwrap->times, timed_calls_of(unwrap->step));
  }
}

}  // namespace p11emu::clients
