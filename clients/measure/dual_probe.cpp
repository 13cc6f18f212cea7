#include "clients/measure/dual_probe.h"

#include "clients/measure/size_ladder.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {
namespace {

// A fast hash beside a slow cipher adds little to the large calls, and that little decides.
constexpr double kLargeTolerance = 0.001;
constexpr double kSmallTolerance = 0.02;

// The ends of a ladder.
struct Pair {
  Rung small;
  Rung large;
};

// Finds how large a call the module and the budget allow, without keeping the sizes on the way.
struct Scouting {
  ByteCount size;
  Duration small_time;
  Duration large_time;
  bool refused;
};

std::optional<Scouting> scout(Sampler sampler, const SizedCall& call, Duration expected) {
  const Ladder ladder = climb_sizes(
      sampler, [&](ByteCount size) { return Variant{call(size)}; }, expected);
  if (ladder.rungs.size() < 2) {
    return std::nullopt;
  }
  return Scouting{ladder.rungs.back().size, sampler.summary(ladder.rungs.front().id).minimum,
                  sampler.summary(ladder.rungs.back().id).minimum, ladder.refusal.has_value()};
}

std::optional<Pair> add_pair(Sampler& sampler, const SizedCall& call, const Scouting& scouting,
                             const std::function<void()>& prepare = {}) {
  const auto small =
      sampler.add({call(kSmallestSize), kSmallTolerance, prepare}, scouting.small_time);
  const auto large =
      sampler.add({call(scouting.size), kLargeTolerance, prepare}, scouting.large_time);
  if (!small || !large) {
    return std::nullopt;
  }
  return Pair{{kSmallestSize, *small}, {scouting.size, *large}};
}

TwoSizes summaries(const Sampler& sampler, const Pair& pair) {
  return {pair.small.size, sampler.summary(pair.small.id), pair.large.size,
          sampler.summary(pair.large.id)};
}

}  // namespace

std::optional<DualTimings> probe_dual(const DualCalls& calls, const Budget& budget,
                                      const std::function<Sampler(const Budget&)>& make_sampler,
                                      Duration expected) {
  // The dual call is the dearest, and may be two trips.
  const auto scouting = scout(make_sampler(budget.first_of(3)), calls.dual, expected * 2);
  if (!scouting) {
    return std::nullopt;
  }
  if (scouting->refused) {
    calls.restart();
  }

  Sampler sampler = make_sampler(budget.first_of(1));
  const auto idle = sampler.add({calls.idle, kSmallTolerance}, Duration::zero());
  const auto digest = add_pair(sampler, calls.digest, *scouting);
  const auto encrypt = add_pair(sampler, calls.encrypt, *scouting);
  if (!idle || !digest || !encrypt) {
    return std::nullopt;
  }
  // A module that gathers small digest updates would send them with the next dual call.
  const bool gathers =
      sampler.summary(digest->small.id).median < sampler.summary(encrypt->small.id).median / 2;
  const auto dual = add_pair(sampler, calls.dual, *scouting,
                             gathers ? calls.dual(kSmallestSize) : std::function<void()>());
  if (!dual) {
    return std::nullopt;
  }

  // Optional, and slow on many devices, so it gets a size of its own.
  std::optional<Pair> random;
  refusal_of([&] {
    if (const auto found = scout(make_sampler(budget.first_of(6)), calls.random, expected)) {
      random = add_pair(sampler, calls.random, *found);
    }
  });
  sampler.refine();

  return DualTimings{sampler.summary(*idle), summaries(sampler, *digest),
                     summaries(sampler, *encrypt), summaries(sampler, *dual),
                     random ? std::optional(summaries(sampler, *random)) : std::nullopt};
}

}  // namespace p11emu::clients
