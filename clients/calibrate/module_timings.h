// What only a live module shows, beyond the times of a lone caller's whole operations.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "clients/measure/callers/saturation.h"
#include "clients/measure/dual/verdict.h"
#include "clients/measure/statistics/summary.h"
#include "clients/measure/steps/step.h"
#include "common/cryptoki/algorithm.h"
#include "common/cryptoki/function.h"

namespace p11emu::clients {

// The calls of one algorithm, on the smallest input.
struct StepTimings {
  Algorithm algorithm;
  Duration init{};
  // Init and one call.
  Duration whole{};
  // Empty on a single-step device.
  std::optional<Duration> update;
};

// The host's noise can be several times a burst, but only ever adds to a time. So steps are looked
// for in this low quantile of the samples.
inline constexpr double kQuickShare = 0.15;

// An operation at a size where a burst or a request may end, and just past it.
struct Edge {
  Quantile at;
  Quantile past;
};

struct StaircaseTimings {
  Algorithm algorithm;
  // How far past: a byte, or a cipher's block.
  ByteCount step;
  std::map<ByteCount, Edge> edges;

  auto fields() { return std::tie(algorithm, step, edges); }
};

// The most operations that callers got through together.
struct LoadTiming {
  Algorithm algorithm;
  std::uint32_t key_bits = 0;
  ByteCount size;
  // The time of one operation for a lone caller.
  Duration alone{};
  std::size_t callers = 1;
  double per_second = 0;
  // Unless it is the device, the device can do at least this much.
  Limit limit = Limit::kDevice;
};

// Single runs between other work, as an application makes them. Without destroying a key that the
// step makes.
struct OperationTiming {
  Step step;
  std::vector<Duration> times;
  // The median with a token key. `times` are with a session key, if there was one.
  std::optional<Duration> with_token_key;

  auto fields() { return std::tie(step, times, with_token_key); }
};

// Its time is not that of an algorithm alone, since its function adds to that.
inline bool is_priced_by_function(const Step& step) {
  return step.action == Action::kWrap || step.action == Action::kUnwrap ||
         (step.action == Action::kDerive && step.algorithm != "hkdf");
}

struct CallTiming {
  std::vector<Duration> times;
  // The median for a token object. `times` are for a session object, if there was one.
  std::optional<Duration> with_token_object;

  auto fields() { return std::tie(times, with_token_object); }
};

// What a search takes for each object that it has to look at.
struct SearchTiming {
  // Those that were there when the calls of a search were timed.
  std::size_t objects = 0;
  std::optional<Duration> per_session_object;
  std::optional<Duration> per_token_object;
};

// As many threads as a small server has.
inline constexpr std::size_t kCrowd = 4;

// How many times as much as one caller kCrowd callers got through.
struct CrowdTiming {
  // What each caller repeats.
  std::vector<Step> steps;
  Duration alone{};
  // Of each run, in rising order.
  std::vector<double> gains;
  // The shares of its time for which a lone caller was on a processor, and waited for one.
  double lone_running = 0;
  double lone_queued = 0;
  // The crowd kept all of the host's cores busy.
  bool fills_host = false;

  auto fields() { return std::tie(steps, alone, gains, lone_running, lone_queued, fills_host); }
};

struct ModuleTimings {
  // Of the cheapest call.
  Duration call{};
  // Even that one waits for another process. Then `call` is zero, and calls count as requests.
  bool every_call_waits = false;
  std::optional<StepTimings> steps;
  bool multipart = true;
  std::optional<StaircaseTimings> staircase;
  std::vector<LoadTiming> loads;
  DualVerdict dual = DualVerdict::kUnclear;
  std::vector<OperationTiming> operations;
  std::map<Function, CallTiming> management;
  SearchTiming search;
  // Of a mix of operations, and of single ones.
  std::optional<CrowdTiming> mix;
  std::vector<CrowdTiming> crowds;
  std::optional<std::uint32_t> max_sessions;

  auto fields() {
    return std::tie(call, every_call_waits, steps, multipart, staircase, loads, dual, operations,
                    management, search, mix, crowds, max_sessions);
  }
};

}  // namespace p11emu::clients
