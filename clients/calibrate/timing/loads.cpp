// Several callers at once: which operations they repeat, and the threads that do.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <utility>

#include "clients/calibrate/timing/workshop.h"
#include "clients/measure/callers/callers.h"
#include "clients/measure/host_limits.h"
#include "emulator/shared/host_cores.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostCallers = 64;

// The sizes at which an operation takes this many times as long as the smallest. The short ones
// show the round trip best, but the host may not keep up with them.
constexpr std::array kLoadedTimes = {1.0, 1.5, 2.5, 5.0, 16.0};
constexpr double kFewestOperationsInBudget = 60;

// The first size that takes `wanted`, or the last that takes at most `longest`.
LoadTiming timing_near(const Swept& swept, Duration wanted, Duration longest) {
  auto chosen = swept.times.begin();
  for (auto each = chosen; each != swept.times.end() && each->second <= longest; ++each) {
    chosen = chosen->second < wanted ? each : chosen;
  }
  return {swept.algorithm, 0, chosen->first, chosen->second};
}

class ThreadRunner {
 public:
  ThreadRunner(const Connection& connection, const OperationMaker& maker, const Budget& budget)
      : budget_(budget), callers_(connection, [this, maker](const Session& session) {
          return [this, operation = maker(session), &returns = returns_.emplace_back()] {
            operation();
            returns.push_back(budget_.now());
          };
        }) {}

  LoadRun run(std::size_t wanted, Duration length) {
    // Opening sessions comes out of the run's length.
    const Instant end = budget_.now() + length;
    const std::size_t count = callers_.grow_to(wanted, budget_.first_of(2));
    const LoadResult result = callers_.run(count, {std::max(Duration(), end - budget_.now())});
    LoadRun run{.runnable = result.runnable, .host_cores = host_cores(), .running = result.running};
    for (std::size_t index = 0; index < result.callers; ++index) {
      run.returns.push_back(std::exchange(returns_[index], {}));
      run.start = std::max(run.start, run.returns.back().back() - result.elapsed);
    }
    return run;
  }

 private:
  Budget budget_;
  // In the order of the callers.
  std::deque<std::vector<Instant>> returns_;
  ThreadCallers callers_;
};

}  // namespace

RunnerMaker thread_runners(const Connection& connection) {
  return [&connection](const LoadTask& task, const Budget& budget) {
    return std::bind_front(&ThreadRunner::run,
                           std::make_shared<ThreadRunner>(connection, task.operations, budget));
  };
}

std::vector<LoadTask> bulk_loads(Workshop& shop, const Swept& for_engines, const Swept& for_bus,
                                 const Budget& budget) {
  std::vector<LoadTask> tasks;
  const auto add = [&](const Swept& swept, double times) {
    const LoadTiming timing =
        timing_near(swept, swept.smallest() * times, budget.length() / kFewestOperationsInBudget);
    if (std::ranges::none_of(tasks, [&](const LoadTask& task) {
          return task.timing.algorithm == timing.algorithm && task.timing.size == timing.size;
        })) {
      const Step step = step_of(swept.algorithm, timing.size);
      tasks.push_back({timing, shop.bench.for_callers(step), {step}});
    }
  };
  for (const double times : kLoadedTimes) {
    add(for_engines, times);
  }
  add(for_bus, kLoadedTimes.back());
  return tasks;
}

std::vector<LoadTask> public_key_loads(Workshop& shop) {
  std::vector<LoadTask> tasks;
  for (const CK_KEY_TYPE type : {CKK_EC, CKK_RSA, CKK_ML_DSA}) {
    const auto first = std::ranges::find_if(shop.entered, [&](const Entered& each) {
      // The time of an ML-DSA signature varies too much to count engines by.
      return key_type_for(each.step.algorithm) == type &&
             ((each.step.action == Action::kSign && type != CKK_ML_DSA) ||
              each.step.action == Action::kVerify);
    });
    if (first != shop.entered.end()) {
      const Step& step = first->step;
      // A named key may not tell its size.
      const LoadTiming timing{step.algorithm, step_of(step.algorithm, {}, step.key_bits).key_bits,
                              step.bytes, shop.rota.median(first->id)};
      shop.attempt(subject_of(step) + " with several callers", [&] {
        if (!shop.budget.allows(timing.alone)) {
          return false;
        }
        tasks.push_back({timing, shop.bench.for_callers(step), {step}});
        return true;
      });
    }
  }
  return tasks;
}

void time_loads(Workshop& shop, std::span<const LoadTask> tasks, const RunnerMaker& runners,
                const Budget& budget) {
  const std::size_t most_callers = std::clamp<std::size_t>(
      shop.found.timings.max_sessions.value_or(kMostCallers * 2) / 2, 2, kMostCallers);
  std::size_t left = tasks.size();
  for (const LoadTask& task : tasks) {
    const std::string subject = fmt::format(
        "{} at {} with several callers", task.timing.algorithm.name(), cell_text(task.timing.size));
    shop.attempt(subject, [&] {
      shop.bench.announce(subject);
      const Budget share = budget.first_of(left);
      const auto timing = measure_load(task.timing, runners(task, share), most_callers, share);
      if (timing) {
        shop.found.timings.loads.push_back(*timing);
      }
      return timing.has_value();
    });
    --left;
  }
}

}  // namespace p11emu::clients
