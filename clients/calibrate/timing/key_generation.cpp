// Generating keys where that is too slow for the common rota: RSA pairs by themselves, and others
// from the keys that were made to measure with.
#include <algorithm>
#include <chrono>
#include <map>
#include <vector>

#include "clients/calibrate/timing/workshop.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

// Making an RSA key takes up to this many signatures' time on quick devices, and on slow ones a few
// seconds more than that many.
constexpr double kSignaturesInRsaKey = 300;
constexpr double kSlowSignaturesInRsaKey = 60;
constexpr Duration kSlackForRsaKey = 3s;

// From the signatures of the nearest size, or failing those from the slowest other operation.
Duration longest_rsa_generation(const Workshop& shop) {
  Duration signature{};
  for (const Sample& row : shop.found.samples.rows) {
    if (row.algorithm == "rsa-private" && row.key_bits == kUsualRsaBits) {
      signature = row.time;
      break;
    }
    if (row.algorithm == "ecdsa-sign" || signature == Duration()) {
      signature = std::max(signature, row.time * 4);
    }
  }
  return std::min(signature * kSignaturesInRsaKey,
                  signature * kSlowSignaturesInRsaKey + kSlackForRsaKey);
}

}  // namespace

// One size only: finding primes is a matter of luck, and the few keys that there is time for would
// give a worse law for the other sizes than the arithmetic does.
void time_rsa_generation(Workshop& shop, const Budget& budget) {
  const Step step = step_of("rsa-keygen", kSignedBytes, kUsualRsaBits);
  Rota rota = shop.new_rota();
  std::vector<Entered> entered;
  shop.attempt(subject_of(step), [&] {
    if (!shop.budget.allows(longest_rsa_generation(shop))) {
      return false;
    }
    shop.bench.announce(subject_of(step));
    entered.push_back(enter_step(shop, rota, step, Rota::kTurnsForRoughTail));
    // The next key may take far longer than any so far.
    rota.run(budget.less(rota.median(entered.front().id)));
    return true;
  });
  keep_steps(shop, rota, entered);
}

void keep_generated_keys(Workshop& shop, const Algorithms& algorithms) {
  std::map<Step, std::vector<Duration>> times;
  for (const DeviceKey& key : shop.bench.keys().generated()) {
    for (const Algorithm algorithm : algorithms) {
      const Step step = step_of(algorithm, kSignedBytes, key.bits);
      if (step.action == Action::kGenerate && key_type_for(algorithm) == key.type &&
          algorithm.parameter_set() == key.set &&
          (key.type != CKK_RSA || key.bits == kUsualRsaBits) &&
          !shop.has_samples(algorithm, step.key_bits)) {
        times[step].push_back(key.took);
      }
    }
  }
  for (const auto& [step, each] : times) {
    shop.keep_samples(each, {step.algorithm, step.key_bits, step.bytes});
    shop.found.timings.operations.push_back({step, each});
    const std::string subject = subject_of(step);
    std::erase_if(shop.missing, [&](const auto& gap) { return gap.first == subject; });
  }
}

}  // namespace p11emu::clients
