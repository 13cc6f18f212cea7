// Steps in a rota: entering them, and what their times come to.
#include <algorithm>
#include <utility>

#include "clients/calibrate/timing/workshop.h"
#include "clients/measure/steps/key_steps.h"
#include "clients/module/keys/key_sizes.h"
#include "emulator/curve.h"

namespace p11emu::clients {
namespace {

// Besides its smallest size, a bulk algorithm is entered at the largest up to this one.
constexpr ByteCount kLargestColdSize = 16_B * 1024;
constexpr double kLongestColdOverSmallest = 16;
// Slower operations than this share of the budget hardly feel the caches, and would crowd out the
// rest.
constexpr double kSlowestColdShare = 0.001;
// A smaller difference between a cold and a warm time is noise.
constexpr double kLeastColdShare = 0.02;
// A pair that takes longer may be made on a chip with little room. tpm2-pkcs11 keeps each one
// loaded until it is finalised, even if it has been destroyed.
constexpr Duration kQuickestPairOnChip = std::chrono::milliseconds(2);
constexpr std::size_t kFewestTurns = 3;

bool has_a_key(const Step& step) {
  return step.action != Action::kDigest && step.action != Action::kRandom;
}

bool is_swept(const Step& step) {
  return step.action == Action::kDigest || step.action == Action::kEncrypt ||
         step.action == Action::kMac || step.action == Action::kRandom;
}

// Zero unless some step of the algorithm had both kinds of key.
Duration added_by_token_key(const Rota& rota, std::span<const Entered> entered,
                            Algorithm algorithm) {
  const auto with_both = std::ranges::find_if(entered, [&](const Entered& each) {
    return each.step.algorithm == algorithm && each.with_token_key;
  });
  return with_both == entered.end()
             ? Duration()
             : rota.median(with_both->with_token_key.value()) - rota.median(with_both->id);
}

// The sweeps repeat one operation in bursts, which shows the shape of the times best. They are
// raised to what the same operations took between other work.
void add_cost_of_cold_caches(Workshop& shop, const Swept& swept) {
  Curve added;
  for (const OperationTiming& timing : shop.found.timings.operations) {
    if (timing.step.algorithm == swept.algorithm && is_swept(timing.step)) {
      const Summary cold = summarise(timing.times, timing.times);
      const Duration warm = swept.times.at(timing.step.bytes);
      const Duration more = cold.median - warm;
      const bool is_clear =
          std::chrono::abs(more) > std::max(warm * kLeastColdShare, cold.uncertainty * 2);
      added[timing.step.bytes.count()] = is_clear && timing.times.size() > 1 ? more : Duration();
    }
  }
  for (Sample& row : shop.found.samples.rows) {
    if (row.algorithm == swept.algorithm) {
      const Duration more = std::max(interpolate(added, row.size.count()), -row.time / 2);
      row.time += more;
      if (row.interval) {
        row.interval = {std::max(Duration(), row.interval->low + more),
                        std::max(Duration(), row.interval->high + more)};
      }
    }
  }
}

}  // namespace

Entered enter_step(Workshop& shop, Rota& rota, const Step& step, std::size_t most_turns) {
  Keys& keys = shop.bench.keys();
  Entered entered{step};
  if (step.makes_key()) {
    const auto [make, first] = ready_to_make_key(step, keys);
    const auto task = [make = make, &keys] {
      const DeviceKey key = make(keys.session());
      return Laps{key.took, keys.maker().destroy(keys.session(), key) / (key.is_pair ? 2 : 1)};
    };
    entered.uses_token_key = first.is_on_token;
    entered.is_rationed = first.is_on_token ||
                          (shop.measures_all && first.is_pair && first.took > kQuickestPairOnChip);
    const std::size_t ration = most_turns > Rota::kTurnsForMedian ? Rota::kFewTurns : kFewestTurns;
    entered.id = rota.add(subject_of(step), task, entered.is_rationed ? ration : most_turns,
                          Laps{first.took, {}});
  } else {
    entered.id = rota.add(subject_of(step), rota.timed({shop.bench.on_module(step)}), most_turns);
  }
  if (step.action != Action::kGenerate) {
    entered.uses_token_key =
        has_a_key(step) && keys.key_for(key_kind_of(step), needs_public_key(step)).is_on_token;
  }
  return entered;
}

void enter_bulk(Workshop& shop, const Budget& budget) {
  const Duration slowest = shop.budget.length() * kSlowestColdShare;
  for (const Swept& swept : shop.swept) {
    std::vector<ByteCount> sizes;
    for (const auto& [size, time] : swept.times) {
      if (size <= kLargestColdSize && time <= slowest &&
          time <= swept.smallest() * kLongestColdOverSmallest) {
        sizes.resize(std::min<std::size_t>(sizes.size(), 1));
        sizes.push_back(size);
      }
    }
    for (const ByteCount size : sizes) {
      if (budget.allows(swept.times.at(size) * 2)) {
        shop.attempt("the tail of " + std::string(swept.algorithm.name()), [&] {
          const std::size_t turns =
              size == sizes.back() ? Rota::kTurnsForRoughTail : Rota::kTurnsForMedian;
          shop.entered.push_back(
              enter_step(shop, shop.rota, step_of(swept.algorithm, size), turns));
          return true;
        });
      }
    }
  }
}

void enter_with_other_keys(Workshop& shop, const Budget& budget) {
  Keys& keys = shop.bench.keys();
  Algorithms done;
  for (Entered& entered : shop.entered) {
    Step other = entered.step;
    other.place = entered.uses_token_key ? KeyPlace::kSession : KeyPlace::kToken;
    // A key that was made here is on the token only if the device has no session keys.
    const bool may_exist =
        entered.uses_token_key ? named_key_fits(keys, entered.step) : keys.may_store();
    // Prices are for session keys, so each use of a named key needs its like.
    const bool is_known = !entered.uses_token_key && std::ranges::count(done, other.algorithm) != 0;
    if (!has_a_key(other) || !may_exist || is_known ||
        (other.uses_key_pair() && other.algorithm.parameter_set() == nullptr &&
         wrong_key_size(key_type_for(other.algorithm), other.key_bits))) {
      continue;
    }
    done.push_back(other.algorithm);
    const char* kind = entered.uses_token_key ? " on a session key" : " on a token key";
    shop.attempt(subject_of(other) + kind, [&] {
      if (!budget.allows(shop.rota.median(entered.id) * 3) || !shop.allows_new_calls(2)) {
        return false;
      }
      const Rota::Id id = enter_step(shop, shop.rota, other, Rota::kTurnsForMedian).id;
      entered.with_token_key = entered.uses_token_key ? std::exchange(entered.id, id) : id;
      return true;
    });
  }
}

void keep_steps(Workshop& shop, const Rota& rota, std::span<const Entered> entered) {
  ModuleTimings& timings = shop.found.timings;
  for (const Entered& each : entered) {
    const Step& step = each.step;
    OperationTiming timing{step, rota.times(each.id)};
    if (each.with_token_key || each.uses_token_key) {
      timing.with_token_key = rota.median(each.with_token_key.value_or(each.id));
    }
    if (each.uses_token_key && !each.with_token_key) {
      const Duration added = added_by_token_key(rota, entered, step.algorithm);
      std::ranges::for_each(timing.times, [&](Duration& time) { time -= added; });
    }
    if (!is_swept(step) && !is_priced_by_function(step)) {
      shop.keep_samples(timing.times, {step.algorithm, step.key_bits, step.bytes});
    }
    timings.operations.push_back(std::move(timing));
    // For a device that creates no objects from templates. A first turn has no such lap.
    if (step.action == Action::kGenerate &&
        !timings.management.contains(Function::C_DestroyObject)) {
      std::vector<Duration> times = rota.times(each.id, 1);
      if (std::erase(times, Duration()); !times.empty()) {
        timings.management[Function::C_DestroyObject] = {times};
      }
    }
  }
  for (const Swept& swept : shop.swept) {
    if (std::ranges::any_of(
            entered, [&](const Entered& each) { return each.step.algorithm == swept.algorithm; })) {
      add_cost_of_cold_caches(shop, swept);
    }
  }
}

}  // namespace p11emu::clients
