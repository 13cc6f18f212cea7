#include "clients/traces/predict/limits.h"

#include <fmt/core.h>

#include <tuple>

#include "clients/traces/operations_table.h"
#include "clients/traces/wording.h"
#include "common/text/quantity.h"

namespace p11emu::clients {
namespace {

using Objection = std::optional<std::string>;

Objection time_is_past(const PredictedDevice& device, Duration limit) {
  const bool is_sure = device.uncertainty.in_calls.least > limit;
  if (const Duration most = device.uncertainty.in_calls.most; most > limit) {
    return fmt::format("{} {} {} in calls, which is more than {}", device.name(),
                       is_sure ? "takes" : "may take", to_text(is_sure ? device.in_calls() : most),
                       to_text(limit));
  }
  return std::nullopt;
}

Objection p99_is_past(const PredictedDevice& device, Duration limit) {
  const OperationTimes& operations = device.prediction.operations;
  if (operations.kinds.empty()) {
    return "the trace has no operation to take a percentile of";
  }
  for (std::size_t index = 0; index < operations.kinds.size(); ++index) {
    const OperationTimes::Kind& kind = operations.kinds[index];
    const Uncertainty::Ends& p99 = device.uncertainty.p99[index].in_calls;
    const bool is_sure = p99.least > limit;
    if (p99.most > limit) {
      return fmt::format("on {}, the p99 of {} {} {}, which is more than {}", device.name(),
                         operation_text(kind.example), is_sure ? "is" : "may be",
                         to_text(is_sure ? kind.in_calls.percentile(kP99) : p99.most),
                         to_text(limit));
    }
    // However quick its calls are, a server whose backlog grows meets no limit.
    if (const Duration waited = kind.with_waits.percentile(kP99);
        waited > limit && longest_backlog(device.prediction, device.scenario.pacing)) {
      return fmt::format(
          "on {}, the server falls behind: with its waits, the p99 of {} is {}, which is more than "
          "{}",
          device.name(), operation_text(kind.example), to_text(waited), to_text(limit));
    }
    if (const Duration waited = device.uncertainty.p99[index].if_behind; waited > limit) {
      return fmt::format(
          "on {}, the server may fall behind: with its waits, the p99 of {} may be {}, which is "
          "more than {}; --arrivals says how requests arrive",
          device.name(), operation_text(kind.example), to_text(waited), to_text(limit));
    }
    if (!kind.is_priced) {
      return fmt::format("the p99 of {} is unknown: {} has no price for it; give one with --set",
                         operation_text(kind.example), device.name());
    }
  }
  if (const Duration waited = device.prediction.total_time;
      device.uncertainty.may_be_backlog && waited > limit) {
    return fmt::format(
        "this may be a server that never caught up, whose requests wait for up to {} on {}; give "
        "--arrivals a rate such as 300/s, or 'sleep' for a batch job",
        to_text(waited), device.name());
  }
  if (operations.left_out > 0) {
    return fmt::format("the trace has more than {} kinds of operation, so some have no p99",
                       OperationTimes::kMostKinds);
  }
  return std::nullopt;
}

Objection is_unknown(const PredictedDevice& device) {
  const Prediction& prediction = device.prediction;
  if (prediction.never_done > 0) {
    return fmt::format("the time on {} is unknown: the traced device refused {}", device.name(),
                       calls_text(prediction.never_done));
  }
  if (prediction.unpriced.gravity() >= UnpricedWork::Gravity::kDeviceWork) {
    return fmt::format(
        "the time on {} is unknown: its profile has no price for {}; give one with --set",
        device.name(), cell_text(unpriced_names(prediction.unpriced)));
  }
  if (device.uncertainty.may_refuse_more) {
    return fmt::format("{} may refuse calls, depending on what the program's pauses were",
                       device.name());
  }
  return std::nullopt;
}

Objection objection_to(std::span<const PredictedDevice> devices, Duration limit,
                       Objection (*is_past)(const PredictedDevice&, Duration), bool lacks_calls) {
  for (const PredictedDevice& device : devices) {
    if (device.refuses()) {
      return fmt::format("{} would refuse {}", device.name(),
                         calls_text(device.prediction.refusals.count()));
    }
    for (const Objection& objection : {is_past(device, limit), is_unknown(device)}) {
      if (objection) {
        return objection;
      }
    }
  }
  return lacks_calls ? Objection("the time is unknown, since the trace is not whole")
                     : std::nullopt;
}

}  // namespace

std::optional<MissedLimit> missed_limit(const TimeLimits& limits,
                                        std::span<const PredictedDevice> devices,
                                        bool lacks_calls) {
  for (const auto& [option, limit, is_past] : {std::tuple("--max-time", limits.time, &time_is_past),
                                               std::tuple("--max-p99", limits.p99, &p99_is_past)}) {
    if (const auto why =
            limit ? objection_to(devices, *limit, is_past, lacks_calls) : Objection()) {
      return MissedLimit{option, *why};
    }
  }
  return std::nullopt;
}

}  // namespace p11emu::clients
