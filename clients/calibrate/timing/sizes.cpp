// Time against size.
#include <fmt/core.h>

#include "clients/calibrate/timing/workshop.h"

namespace p11emu::clients {
namespace {

constexpr double kSweepTolerance = 0.004;
// With fewer operations than this in the budget, the sweeps get all of it.
constexpr double kFewestOperationsToShare = 100;
// A size between two rungs is worth having if it can be timed this often.
constexpr double kTurnsForInnerSize = 40;

// An algorithm's key and first call may take this many times as long as a small operation. The main
// sweeps are worth more of a risk.
constexpr double kSlowestFirstCall = 10;
constexpr double kSlowestMainFirstCall = 2;

bool allows_another_algorithm(const Workshop& shop) {
  return shop.budget.allows(shop.small_operation * (shop.swept.size() < kMainSweeps
                                                        ? kSlowestMainFirstCall
                                                        : kSlowestFirstCall));
}

std::map<ByteCount, Duration> sweep(Workshop& shop, Algorithm algorithm, const Budget& budget,
                                    Duration expected) {
  const auto variant_for = [&](ByteCount size) {
    Variant variant = shop.whole_operation(algorithm, size);
    variant.tolerance = kSweepTolerance;
    return variant;
  };
  Sampler sampler = shop.bench.sampler(std::string(algorithm.name()), budget);
  const Ladder ladder = climb_sizes(sampler, budget, variant_for, expected);
  if (ladder.refusal) {
    shop.note(fmt::format("{}: the module refused the next size after {} ({}).", algorithm.name(),
                          cell_text(ladder.rungs.back().size), *ladder.refusal));
  }
  std::vector<Rung> rungs = ladder.rungs;
  for (std::size_t index = 1; index < ladder.rungs.size(); ++index) {
    const Rung& above = ladder.rungs[index];
    const ByteCount inner(above.size.count() / 2);
    if (inner > ladder.rungs[index - 1].size) {
      const Duration needed = sampler.summary(above.id).minimum * kTurnsForInnerSize;
      if (const auto id = sampler.add(variant_for(inner), needed)) {
        rungs.push_back({inner, *id});
      }
    }
  }
  sampler.refine();

  std::map<ByteCount, Duration> times;
  for (const Rung& rung : rungs) {
    shop.keep_samples(sampler, rung.id, {algorithm, 0, rung.size});
    times[rung.size] = sampler.summary(rung.id).median;
  }
  return times;
}

}  // namespace

bool time_sweep(Workshop& shop, Algorithm algorithm, const Budget& budget, std::size_t parts,
                std::size_t fewest_parts) {
  if (!allows_another_algorithm(shop) || !budget.allows(shop.small_operation)) {
    return false;
  }
  // One run tells how to share the budget. It is kept only if there is no time for more.
  const Variant first = shop.whole_operation(algorithm, kSmallestSize);
  if (!shop.budget.allows(shop.small_operation)) {
    return false;
  }
  const Instant start = budget.now();
  first.operation();
  const Duration pilot = budget.now() - start;
  const bool is_slow = !budget.allows(pilot * kFewestOperationsToShare);

  auto times = sweep(shop, algorithm, budget.first_of(is_slow ? fewest_parts : parts), pilot);
  if (times.empty()) {
    times[kSmallestSize] = pilot;
    shop.found.samples.rows.push_back({algorithm, 0, kSmallestSize, pilot});
  }
  shop.swept.push_back({algorithm, std::move(times)});
  shop.small_operation = std::max(shop.small_operation, shop.swept.back().smallest());
  return true;
}

bool time_random(Workshop& shop, const Budget& budget) {
  if (!allows_another_algorithm(shop)) {
    return false;
  }
  auto times = sweep(shop, "random", budget, shop.small_operation);
  if (times.empty()) {
    return false;
  }
  shop.swept.push_back({"random", std::move(times)});
  return true;
}

}  // namespace p11emu::clients
