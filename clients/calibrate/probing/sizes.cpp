// Time against size: the sweeps, and the steps that bursts and split requests leave in them.
#include <fmt/core.h>

#include "clients/calibrate/probing/workshop.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {
namespace {

constexpr double kSweepTolerance = 0.004;
// A burst may add a thousandth to an operation.
constexpr double kEdgeTolerance = 0.0002;
// With fewer operations than this in the budget, the sweeps get all of it.
constexpr double kFewestOperationsToShare = 100;
// A size between two rungs is worth having if it can be timed this often.
constexpr double kTurnsForInnerSize = 40;

constexpr ByteCount kShallowestFifo = 32_B;
constexpr ByteCount kDeepestFifo = 8192_B;
constexpr ByteCount kCipherBlock = 16_B;
constexpr double kTurnsForEdge = 12;

using VariantFor = std::function<Variant(ByteCount)>;

std::map<ByteCount, Duration> sweep(Workshop& shop, Algorithm algorithm, const VariantFor& plain,
                                    const Budget& budget, Duration expected) {
  const auto variant_for = [&](ByteCount size) {
    Variant variant = plain(size);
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

// Powers of two and, for a FIFO, one and a half times them; each with its double, to confirm it.
std::vector<ByteCount> edge_sizes(ByteCount largest) {
  std::vector<ByteCount> sizes;
  for (ByteCount size = kShallowestFifo; size <= largest && size < kLargestSize; size = size * 2) {
    sizes.push_back(size);
    if (const ByteCount between(size.count() * 3 / 2); between < std::min(largest, kDeepestFifo)) {
      sizes.push_back(between);
    }
  }
  return sizes;
}

}  // namespace

bool probe_sweep(Workshop& shop, const BulkAlgorithm& algorithm, const Budget& budget,
                 std::size_t parts, std::size_t fewest_parts) {
  Bench& bench = shop.bench;
  // Making the key may take as long as an operation.
  if (!budget.allows(bench.small_operation * 2)) {
    return false;
  }
  // One run tells how to share the budget. It is kept only if there is no time for more.
  const Variant first = shop.whole_operation(algorithm, kSmallestSize);
  if (!budget.allows(bench.small_operation)) {
    return false;
  }
  const Instant start = budget.now();
  first.operation();
  const Duration pilot = budget.now() - start;
  const bool is_slow = !budget.allows(pilot * kFewestOperationsToShare);

  auto times = sweep(
      shop, algorithm_of(algorithm),
      [&](ByteCount size) { return shop.whole_operation(algorithm, size); },
      budget.first_of(is_slow ? fewest_parts : parts), pilot);
  if (times.empty()) {
    times[kSmallestSize] = pilot;
    shop.found.samples.rows.push_back({algorithm_of(algorithm), 0, kSmallestSize, pilot});
  }
  shop.swept.push_back({&algorithm, std::move(times)});
  bench.small_operation = std::max(bench.small_operation, shop.swept.back().smallest());
  return true;
}

bool probe_random(Workshop& shop, const Budget& budget) {
  const auto variant_for = [&bench = shop.bench](ByteCount size) {
    return Variant{[&session = bench.session(), bytes = bench.input(size)] {
      P11EMU_CALL(session, C_GenerateRandom, session.handle(), bytes.data(), bytes.size());
    }};
  };
  return !sweep(shop, Algorithm::find("random").value(), variant_for, budget,
                shop.bench.small_operation)
              .empty();
}

bool probe_staircase(Workshop& shop, const Swept& swept, const Budget& budget) {
  const BulkAlgorithm& algorithm = *swept.algorithm;
  StaircaseTimings timings{algorithm_of(algorithm),
                           algorithm.family == Family::kCipher ? kCipherBlock : 1_B};
  Sampler sampler = shop.bench.sampler("the FIFO's steps", budget);
  const auto add = [&](ByteCount size, Duration expected) {
    Variant variant = shop.whole_operation(algorithm, size);
    variant.tolerance = kEdgeTolerance;
    return sampler.add(std::move(variant), expected);
  };
  std::map<ByteCount, std::pair<Sampler::Id, Sampler::Id>> ids;
  Duration round{};
  // The largest size may be the most that the module takes.
  for (const ByteCount size : edge_sizes(ByteCount(swept.times.rbegin()->first.count() / 2))) {
    const Duration expected = swept.times.lower_bound(size)->second;
    round += expected * 2;
    if (!budget.allows(round * kTurnsForEdge)) {
      break;
    }
    const auto at = add(size, expected);
    const auto past = add(size + timings.step, expected * 2);
    if (at && past) {
      ids[size] = {*at, *past};
    }
  }
  sampler.refine();
  for (const auto& [size, pair] : ids) {
    timings.edges[size] = {sampler.summary(pair.first), sampler.summary(pair.second)};
  }
  shop.found.behaviour.staircase = timings;
  return !ids.empty();
}

}  // namespace p11emu::clients
