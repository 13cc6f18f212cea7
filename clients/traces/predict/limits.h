// What a prediction must stay within, for use as a check in CI.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "clients/traces/predict/predicted_device.h"

namespace p11emu::clients {

struct TimeLimits {
  // Of the time in calls.
  std::optional<Duration> time;
  // Of the 99th percentile of each kind of operation.
  std::optional<Duration> p99;
};

struct MissedLimit {
  std::string_view option;
  std::string why;
};

// Empty if all devices are known to be within the limits, however the trace's pauses are read.
std::optional<MissedLimit> missed_limit(const TimeLimits& limits,
                                        std::span<const PredictedDevice> devices, bool lacks_calls);

}  // namespace p11emu::clients
