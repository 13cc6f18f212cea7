#include "clients/calibrate/timing/pricing_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "clients/module/visit.h"
#include "clients/process/message.h"
#include "clients/process/worker.h"
#include "emulator/shared/host_cores.h"

namespace p11emu::clients {
namespace {

constexpr int kMostRuns = 6;
// A run starts from nothing, so it gets this much even if the lost one has used up the budget.
constexpr double kLeastShareOfRun = 0.25;

std::string price_here(Connection& connection, const std::vector<KeyUri>& keys,
                       const Selection& selection, Duration length, const Lookout& lookout) {
  const Visit visit(connection);
  PricingRun run;
  run.before = connection.module().statistics();
  RealClock clock;
  const Instant start = clock.now();
  const Duration queued_before = time_queued_for_processor();
  run.found = time_module(connection, keys, selection, {clock, length}, thread_runners(connection),
                          lookout);
  run.elapsed = clock.now() - start;
  run.queued = time_queued_for_processor() - queued_before;
  run.after = connection.module().statistics();
  return Message().put(std::move(run)).bytes();
}

}  // namespace

PricingRun run_pricing(Connection& connection, const std::vector<KeyUri>& keys,
                       const Selection& selection, Duration length, Duration patience) {
  connection.close();
  RealClock clock;
  const Budget whole(clock, length);
  Lookout lookout;
  for (int runs = 1;; ++runs) {
    const Duration share = std::max(whole.remaining(), length * kLeastShareOfRun);
    Worker worker([&] {
      return [&](const std::string& /*question*/) {
        return price_here(connection, keys, selection, share, lookout);
      };
    });
    if (const auto bytes = worker.ask("", share + patience)) {
      return Message(*bytes).take<PricingRun>();
    }
    if (!lookout.blame_subject() || runs == kMostRuns) {
      throw std::runtime_error(fmt::format(
          "the module {} while it was being timed, so no profile was written: time less of it "
          "with --algorithms",
          worker.has_hung() ? "hung" : "crashed"));
    }
  }
}

}  // namespace p11emu::clients
