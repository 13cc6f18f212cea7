// The steps that bursts and split requests leave in the times.
#include "clients/calibrate/timing/workshop.h"

namespace p11emu::clients {
namespace {

// A burst may add a thousandth to an operation.
constexpr double kEdgeTolerance = 0.0002;
constexpr ByteCount kShallowestFifo = 32_B;
constexpr ByteCount kDeepestFifo = 8192_B;
constexpr ByteCount kCipherBlock = 16_B;
constexpr double kTurnsForEdge = 12;
// Sizes that take at most this many times as long as the smallest get half of the budget to
// themselves: most FIFOs are among them, and a burst needs more turns to show than a request.
constexpr double kShortTimes = 4;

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

Duration expected_time(const Swept& swept, ByteCount size) {
  return swept.times.lower_bound(size)->second;
}

void time_edges(Workshop& shop, const Swept& swept, std::span<const ByteCount> sizes,
                const Budget& budget, StaircaseTimings& timings) {
  Sampler sampler = shop.bench.sampler("the FIFO's steps", budget);
  const auto add = [&](ByteCount size, Duration expected) {
    Variant variant = shop.whole_operation(swept.algorithm, size);
    variant.tolerance = kEdgeTolerance;
    return sampler.add(std::move(variant), expected);
  };
  std::map<ByteCount, std::pair<Sampler::Id, Sampler::Id>> ids;
  Duration round{};
  for (const ByteCount size : sizes) {
    const Duration expected = expected_time(swept, size);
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
    timings.edges[size] = {estimate_quantile(sampler.samples(pair.first), kQuickShare),
                           estimate_quantile(sampler.samples(pair.second), kQuickShare)};
  }
}

}  // namespace

bool time_staircase(Workshop& shop, const Swept& swept, const Budget& budget) {
  const Algorithm algorithm = swept.algorithm;
  StaircaseTimings timings{algorithm, algorithm.family() == Family::kCipher ? kCipherBlock : 1_B};
  // The largest size may be the most that the module takes.
  const std::vector<ByteCount> sizes =
      edge_sizes(ByteCount(swept.times.rbegin()->first.count() / 2));
  const auto short_sizes = std::ranges::count_if(sizes, [&](ByteCount size) {
    return expected_time(swept, size) <= swept.smallest() * kShortTimes;
  });
  time_edges(shop, swept, std::span(sizes).first(short_sizes), budget.first_of(2), timings);
  // With the short ones that did not fit.
  time_edges(shop, swept, std::span(sizes).subspan(timings.edges.size()), budget, timings);
  shop.found.timings.staircase = timings;
  return !timings.edges.empty();
}

}  // namespace p11emu::clients
