// A few callers at once, on a mix of operations and on each by itself. That shows a lock around
// the whole module, or work that takes the host's processors, which loads of one kind do not.
#include <algorithm>
#include <memory>

#include "clients/calibrate/timing/workshop.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kRunsOfMix = 5;
constexpr std::size_t kRunsOfOne = 3;
constexpr Duration kLongestRun = 400ms;
// So many operations, or rounds of the mix, must fit into a run.
constexpr double kFewestInRun = 3;
// Every return is kept in memory.
constexpr double kMostInRun = 1e5;
constexpr double kShareOfFullHost = 0.85;

// Each caller starts at another place.
OperationMaker in_turn(std::vector<OperationMaker> makers) {
  return [makers = std::move(makers),
          callers = std::make_shared<std::size_t>()](const Session& session) -> Performance {
    std::vector<Performance> all;
    std::ranges::transform(makers, std::back_inserter(all),
                           [&](const OperationMaker& maker) { return maker(session); });
    const auto first = static_cast<std::ptrdiff_t>((*callers)++ % kCrowd * all.size() / kCrowd);
    std::ranges::rotate(all, all.begin() + first);
    return [all] { std::ranges::for_each(all, &Performance::operator()); };
  };
}

// One caller and the crowd take turns, so that drift does not count.
std::optional<CrowdTiming> time_crowd(const LoadTask& task, const RunnerMaker& runners,
                                      std::size_t runs, const Budget& budget) {
  const Duration alone = task.timing.alone;
  const LoadRunner runner = runners(task, budget);
  CrowdTiming timing{task.steps, alone};
  std::vector<double> queued;
  for (std::size_t left = runs; left > 0; --left) {
    // At its end, a run waits for every caller's operation.
    const Duration pair = budget.remaining() / static_cast<double>(left) - alone * (kCrowd + 1);
    const Duration length = std::min({kLongestRun, pair * 2 / 3, alone * kMostInRun});
    if (length < alone * kFewestInRun) {
      continue;
    }
    const LoadRun lone = runner(1, length / 2);
    const LoadRun run = runner(kCrowd, length);
    if (run.returns.size() < kCrowd) {
      return std::nullopt;
    }
    const double gain = steady_throughput(run, alone) / steady_throughput(lone, alone);
    timing.gains.push_back(gain);
    timing.lone_running = std::max(timing.lone_running, lone.running);
    queued.push_back(lone.runnable - lone.running);
    timing.lone_queued = median_of(queued);
    timing.fills_host = timing.fills_host || run.running > run.host_cores * kShareOfFullHost;
  }
  std::ranges::sort(timing.gains);
  return timing.gains.empty() ? std::nullopt : std::optional(timing);
}

// One step for each algorithm and action, at the usual key size and the larger of its inputs.
std::vector<const Entered*> typical_steps(const Workshop& shop) {
  std::vector<const Entered*> chosen;
  for (const Entered& each : shop.entered) {
    const Step& step = each.step;
    const auto like = std::ranges::find_if(chosen, [&](const Entered* other) {
      const Algorithm theirs = other->step.algorithm;
      return other->step.action == step.action &&
             (theirs.for_any_key() == step.algorithm.for_any_key() || !step.uses_key_pair());
    });
    if (each.is_rationed || step.algorithm.is_a("slh-dsa") ||
        (step.uses_key_pair() && key_type_for(step.algorithm) == CKK_DH)) {
      continue;
    }
    if (like == chosen.end()) {
      chosen.push_back(&each);
    } else if ((*like)->step.algorithm == step.algorithm && !step.uses_key_pair()) {
      *like = &each;
    }
  }
  return chosen;
}

}  // namespace

void time_crowds(Workshop& shop, const RunnerMaker& runners, const Budget& budget) {
  std::vector<const Entered*> chosen = typical_steps(shop);
  const auto time_of = [&](const Entered* each) { return shop.rota.median(each->id); };
  std::ranges::sort(chosen, {}, time_of);
  const Budget for_mix = budget.first_of(3);
  // The slowest are left out until the rest fit.
  const Duration longest_round = for_mix.length() / (kFewestInRun * 3 / 2 + kCrowd + 1) / 3;
  LoadTask mix;
  std::vector<LoadTask> tasks;
  ModuleTimings& timings = shop.found.timings;
  shop.attempt("mixed work with several callers", [&] {
    std::vector<OperationMaker> makers;
    for (const Entered* each : chosen) {
      if (mix.timing.alone + time_of(each) < longest_round) {
        tasks.push_back(
            {{.alone = time_of(each)}, shop.bench.for_callers(each->step), {each->step}});
        makers.push_back(tasks.back().operations);
        mix.steps.push_back(each->step);
        mix.timing.alone += time_of(each);
      }
    }
    if (makers.empty()) {
      return false;
    }
    shop.bench.announce("mixed work with several callers");
    mix.operations = in_turn(makers);
    timings.mix = time_crowd(mix, runners, kRunsOfMix, for_mix);
    return timings.mix.has_value();
  });
  std::size_t left = tasks.size();
  for (const LoadTask& task : timings.mix ? std::span(tasks) : std::span<LoadTask>()) {
    shop.attempt(subject_of(task.steps.front()) + " with several callers", [&] {
      // One that does not fit is taken to behave as the mix does.
      if (const auto timing = time_crowd(task, runners, kRunsOfOne, budget.first_of(left))) {
        timings.crowds.push_back(*timing);
      }
      return true;
    });
    --left;
  }
}

}  // namespace p11emu::clients
