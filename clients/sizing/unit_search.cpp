#include "clients/sizing/unit_search.h"

#include <fmt/core.h>

#include "clients/sizing/fewest.h"
#include "common/text/phrases.h"
#include "common/text/quantity.h"
#include "emulator/cluster.h"

namespace p11emu::clients {
namespace {

// Of the mean latency. If requests wait less than this for the device, more units gain nothing.
constexpr double kNegligibleWait = 1e-4;

struct Try {
  bool is_enough;
  bool waits_for_device;
};

Try try_cluster(const Profile& cluster, const Service& service, std::optional<Duration> target) {
  const Estimate found = Estimator(cluster, service)
                             .at_own_rate({.tolerance = 1, .target = target, .most_legs = 400'000});
  const Served& served = found.served;
  return {found.meets(target.value_or(Duration::max())),
          served.refused > 0 || served.for_device > served.with_worker * kNegligibleWait};
}

// Empty if a request that waits for nothing is fast enough.
std::optional<std::string> too_slow_alone(const Profile& profile, const Service& service,
                                          std::optional<Duration> target) {
  const Latencies alone = Estimator(with_units(profile, 1), service).alone();
  if (!target || alone.percentile(0.99) <= *target) {
    return std::nullopt;
  }
  if (alone.percentile(0.5) > *target) {
    return fmt::format("the target is below one operation's time, which is {} on the idle device",
                       to_text(alone.percentile(0.5)));
  }
  return fmt::format("one operation's time varies, and its p99 is {} on the idle device",
                     to_text(alone.percentile(0.99)));
}

// The smallest pool with which the service's own workers meet the target on this cluster.
std::optional<std::uint32_t> fewest_sessions(const Profile& cluster, Service service,
                                             std::optional<Duration> target, std::uint32_t guess) {
  return fewest(1, guess, service.workers, [&](std::uint32_t count) {
    service.pool = count;
    return try_cluster(cluster, service, target).is_enough;
  });
}

}  // namespace

std::optional<std::uint32_t> fewest_units(const Profile& profile, const Service& service,
                                          std::optional<Duration> target, std::uint32_t guess) {
  if (too_slow_alone(profile, service, target)) {
    return std::nullopt;
  }
  if (profile.cluster.is_service) {
    return try_cluster(profile, service, target).is_enough ? std::optional(profile.cluster.units)
                                                           : std::nullopt;
  }
  std::uint32_t hopeless_from = UINT32_MAX;
  return fewest(1, guess, most_units(profile), [&](std::uint32_t units) {
    if (units >= hopeless_from) {
      return false;
    }
    const Try tried = try_cluster(with_units(profile, units), service, target);
    if (!tried.is_enough && !tried.waits_for_device) {
      hopeless_from = units;
    }
    return tried.is_enough;
  });
}

std::string why_none_is_enough(const Profile& profile, const Service& service,
                               std::optional<Duration> target) {
  if (const auto cause = too_slow_alone(profile, service, target)) {
    return *cause;
  }
  const Profile largest =
      profile.cluster.is_service ? profile : with_units(profile, most_units(profile));
  Estimator estimator(largest, service);
  const auto [sessions, limit] = estimator.sessions();
  Service larger = service;
  larger.pool.reset();
  larger.workers = estimator.most_workers();
  if (const auto units = fewest_units(profile, larger, target, 1)) {
    const Profile cluster = with_units(profile, *units);
    const bool lacks_sessions = sessions < service.workers;
    const auto advice = [&](const std::string& remedy) {
      return fmt::format(
          "requests wait for a {}, not for the device. With {}, {}",
          lacks_sessions ? "session" : "worker", remedy,
          profile.cluster.is_service ? "it is enough" : "it takes " + counted(*units, "unit"));
    };
    if (const auto pool =
            lacks_sessions ? fewest_sessions(cluster, service, target, sessions) : std::nullopt) {
      return advice(fmt::format("{} sessions", *pool));
    }
    const std::uint32_t most = larger.workers;
    const auto workers = fewest(1, service.workers, most, [&](std::uint32_t count) {
      larger.workers = count;
      return try_cluster(cluster, larger, target).is_enough;
    });
    return advice(fmt::format("{} workers, each with a session", workers.value_or(most)));
  }
  if (estimator.at_own_rate({.most_legs = 0}).served.refused > 0) {
    return profile.cluster.is_service
               ? "it throttles its callers"
               : "the device throttles its callers, however many units it has";
  }
  if (profile.cluster.is_service) {
    return "it is a service, and only its provider can give it more capacity";
  }
  return fmt::format(
      "even {} units, which is the most that can be simulated, fall short{}", largest.cluster.units,
      limit != nullptr ? fmt::format(" with the {} sessions that they allow", sessions) : "");
}

}  // namespace p11emu::clients
