// How far a prediction moves if the trace's pauses are read in the other ways that it allows.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "emulator/replay/pacing/readings.h"
#include "emulator/replay/replay.h"

namespace p11emu {

inline constexpr double kP99 = 0.99;

struct Uncertainty {
  struct Ends {
    explicit Ends(Duration time = {}) : least(time), most(time) {}

    void include(Duration time) {
      least = std::min(least, time);
      most = std::max(most, time);
    }

    Duration least;
    Duration most;
  };

  // As in OperationTimes::Kind.
  struct P99 {
    Ends in_calls;
    Ends with_waits;
    // The most with waits under another reading, in which the server falls behind its arrivals.
    Duration if_behind{};
  };

  // A doubt that moves the total time or a 99th percentile notably.
  struct Cause {
    Readings::Doubt doubt;
    Ends total;
  };

  Ends total;
  Ends in_calls;
  // By the prediction's kinds of operation.
  std::vector<P99> p99;
  std::vector<Cause> causes;
  // Whether the device refuses more under one of the readings, as when sessions time out.
  bool may_refuse_more = false;
  // Whether the trace has signs of a server that never caught up. Nothing then bounds the rate of
  // its requests, so on any device one may wait for the whole run.
  bool may_be_backlog = false;
};

// Of all kinds. Empty if there is no operation, or some have no price or were left out.
std::optional<Duration> slowest_p99(const OperationTimes& times);

// The longest that a request takes, if they arrive at their own pace and the server falls behind.
std::optional<Duration> longest_backlog(const Prediction& prediction, const Pacing& pacing);

// `likeliest` is the scenario's own replay. Each other reading takes one more.
Uncertainty uncertainty_of(const Trace& trace, const Scenario& scenario,
                           const Prediction& likeliest, const Readings& readings);

}  // namespace p11emu
