#include "clients/measure/callers/callers.h"

#include "clients/measure/callers/start_together.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {

std::size_t Callers::grow_to(std::size_t wanted, const Budget& budget) {
  while (size() < wanted && !out_of_sessions_ && budget.allows(latest_addition_)) {
    const Instant start = budget.now();
    out_of_sessions_ = !add_one();
    latest_addition_ = budget.now() - start;
  }
  return std::min(size(), wanted);
}

ThreadCallers::ThreadCallers(const Connection& connection, OperationMaker maker)
    : connection_(connection),
      maker_(std::move(maker)),
      operations_{maker_(connection.session())} {}

bool ThreadCallers::add_one() {
  try {
    sessions_.emplace_back(connection_.module(), connection_.token().slot,
                           connection_.session_flags());
  } catch (const ModuleError& error) {
    if (error.result() != CKR_SESSION_COUNT) {
      throw;
    }
    return false;
  }
  operations_.push_back(maker_(sessions_.back()));
  return true;
}

LoadResult ThreadCallers::run(std::size_t count, const Pace& pace) {
  RealClock clock;
  Run run(pace);
  auto threads = start_together(
      count, [&] { run.start = clock.now(); },
      [&](std::size_t index) { return take_part(run, operations_.at(index), clock); });
  Tally all;
  for (auto& thread : threads) {
    all.add(thread.get());
  }
  return {count, run, all};
}

std::optional<DeviceStatistics> ThreadCallers::statistics() const {
  return connection_.module().statistics();
}

}  // namespace p11emu::clients
