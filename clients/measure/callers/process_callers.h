#pragma once

#include <memory>
#include <vector>

#include "clients/measure/callers/callers.h"
#include "clients/process/worker.h"

namespace p11emu::clients {

// Forked processes of one thread each. Like a pre-forking server's workers, each initialises the
// module, logs in and gets its own key. They do so one at a time, so the first failure is the last.
class ProcessCallers final : public Callers {
 public:
  // Runs in each process once the connection is open again, and gets its keys.
  using SetUp = std::function<Performance()>;

  // Closes the connection. No other thread may be running.
  ProcessCallers(Connection& connection, SetUp set_up, Duration expected_start_up);
  ~ProcessCallers() override;

  [[nodiscard]] std::size_t size() const override { return processes_.size(); }
  LoadResult run(std::size_t count, const Pace& pace) override;
  [[nodiscard]] std::optional<DeviceStatistics> statistics() const override;

 private:
  struct Process;

  bool add_one() override;
  // Runs in a new process.
  Worker::Service start_serving();

  Connection& connection_;
  SetUp set_up_;
  // In memory that the workers share.
  std::shared_ptr<Run> run_;
  std::vector<std::unique_ptr<Process>> processes_;
};

// Adds `more` to `total`, if there is any.
void add_statistics(std::optional<DeviceStatistics>& total,
                    const std::optional<DeviceStatistics>& more);

}  // namespace p11emu::clients
