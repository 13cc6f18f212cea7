// Public-key operations by key size, and making, deriving and wrapping keys: which are timed, in
// what order, and whether the budget can hold them.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "clients/calibrate/timing/workshop.h"
#include "clients/module/keys/key_sizes.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;
using enum Action;

struct KeySize {
  CK_KEY_TYPE type;
  std::uint32_t bits;
  // Roughly how many times as long as with P-256 a device takes to sign, and to make the key if
  // it will not import one.
  double signing;
  double making;
  // What the host may need to make it.
  Duration on_host;
};

// The usual sizes come first.
constexpr std::size_t kUsualSizes = 3;
constexpr std::size_t kUsualSets = 2;
constexpr auto kKeySizes = std::to_array<KeySize>({
    {CKK_EC, 256, 1, 1, 0ms},
    {CKK_RSA, 2048, 12, 30, 400ms},
    {CKK_EC_EDWARDS, 256, 1, 1, 0ms},
    {CKK_EC, 384, 4, 4, 0ms},
    {CKK_RSA, 1024, 2, 4, 50ms},
    {CKK_RSA, 3072, 40, 150, 1500ms},
    {CKK_EC, 521, 9, 9, 0ms},
    {CKK_RSA, 4096, 100, 500, 4s},
    {CKK_DH, 2048, 30, 30, 50ms},
    {CKK_DSA, 2048, 12, 12, 3s},
    {CKK_EC_EDWARDS, 448, 6, 6, 0ms},
});

// Before the first signature, this many small operations stand in for it, up to a limit.
constexpr double kOperationsInSignature = 100;
constexpr Duration kLongestFirstGuess = 1s;

// EdDSA hashes the whole message on the device.
constexpr std::array kEddsaSizes = {kSignedBytes, 128_B, 1024_B};

// In mupq/pqm4's benchmarks, signing takes up to this many times as long as making the key, and a
// key of one of SLH-DSA's small sets this many times as long as one of its fast twin.
constexpr double kKeysInLatticeOperation = 5;
constexpr double kKeysInHashSignature = 30;
constexpr double kFastKeysInSmallKey = 64;

bool is_small_set(const ParameterSet& set) { return set.name.ends_with('s'); }

class KeyWork {
 public:
  KeyWork(Workshop& shop, const Algorithms& algorithms, const Budget& budget)
      : shop_(shop), keys_(shop.bench.keys()), algorithms_(algorithms), budget_(budget) {
    const Duration small = shop.small_operation;
    latest_signing_ = small + std::min(small * kOperationsInSignature, kLongestFirstGuess);
  }

  void keep_to(const Budget& budget) { budget_ = budget; }

  void enter_named() {
    for (const DeviceKey& key : keys_.all_named()) {
      for (const Algorithm algorithm : algorithms_) {
        const auto step = step_with(key, algorithm);
        // The host makes the peer of an exchange.
        if (step && step->uses_key_pair() && !is_entered(*step) &&
            (step->action != kAgree || !wrong_key_size(key.type, key.bits))) {
          enter_sizes(*step, 1);
        }
      }
    }
  }

  void enter_pairs(const KeySize& size) {
    // Whether the key for each use could be made.
    std::map<KeyUse, bool> has_key;
    for (const Algorithm algorithm : algorithms_) {
      if (algorithm.family() != Family::kPublicKey || key_type_for(algorithm) != size.type ||
          algorithm == "rsa-keygen" || shop_.bench.has_named_key_for(algorithm) ||
          !shop_.wants(mechanism_of(algorithm))) {
        continue;
      }
      const Step step = step_of(algorithm, kSignedBytes, size.bits);
      if (step.action == kGenerate) {
        enter(step,
              size.on_host + std::max(time_to_generate(size), signing(size.type) * size.signing));
        continue;
      }
      const KeyKind kind = key_kind_of(step);
      if (!has_key.contains(kind.use)) {
        has_key[kind.use] = make_key(kind, size);
      }
      if (has_key[kind.use]) {
        enter_sizes(step, size.signing);
      }
    }
  }

  // Making the key shows roughly what its operations will take.
  void enter_parameter_set(const ParameterSet& set) {
    std::vector<Step> steps;
    for (const Algorithm algorithm : algorithms_) {
      if (algorithm.parameter_set() == &set && !shop_.bench.has_named_key_for(algorithm) &&
          shop_.wants(mechanism_of(algorithm))) {
        steps.push_back(step_of(algorithm, kSignedBytes));
      }
    }
    const Duration quick = std::max(making_quick_set_, time_to_generate(kKeySizes[0]));
    Duration making = quick * (is_small_set(set) ? kFastKeysInSmallKey : 1);
    const auto make = [&] {
      if (!budget_.allows(making)) {
        return false;
      }
      shop_.bench.announce("making a key");
      const Instant start = budget_.now();
      keys_.key_for(key_kind_of(steps.front()));
      making = budget_.now() - start;
      making_quick_set_ = is_small_set(set) ? making_quick_set_ : making;
      return true;
    };
    if (steps.empty() || !shop_.attempt(set.name, make)) {
      return;
    }
    const double keys =
        set.key_type == CKK_SLH_DSA ? kKeysInHashSignature : kKeysInLatticeOperation;
    for (const Step& step : steps) {
      // Verifying needs a signature first.
      enter(step, making * (step.action == kGenerate ? 2 : is_small_set(set) ? keys / 2 : keys));
    }
  }

  void enter_secrets() {
    const Duration expected = time_to_generate(kKeySizes[0]) * 3;
    bool wraps = false;
    for (const Algorithm algorithm : algorithms_) {
      const Step step = step_of(algorithm, kSignedBytes);
      if (!step.uses_key_pair() && shop_.wants(mechanism_of(algorithm)) && enter(step, expected) &&
          step.action == kWrap) {
        wraps = true;
        enter(step_of(kUnwrap, algorithm, kSignedBytes), expected);
      }
    }
    if (!shop_.measures_all) {
      return;
    }
    if (!wraps && is_entered(step_of("rsa-private", kSignedBytes)) && unwraps_with(CKM_RSA_PKCS) &&
        enter(step_of(kWrap, "rsa-public", kSignedBytes), making_rsa_)) {
      enter(step_of(kUnwrap, "rsa-private", kSignedBytes), making_rsa_);
    }
    if (shop_.lists(CKM_AES_ECB_ENCRYPT_DATA)) {
      enter(step_of(kDerive, "aes-256-ecb", kSignedBytes), expected);
    }
  }

 private:
  [[nodiscard]] Duration signing(CK_KEY_TYPE type) const {
    return signing_.contains(type) ? signing_.at(type) : latest_signing_;
  }

  [[nodiscard]] Duration time_to_generate(const KeySize& size) const {
    if (generating_.contains(size.type)) {
      return generating_.at(size.type) * size.making;
    }
    const Duration curve = generating_.contains(CKK_EC)
                               ? generating_.at(CKK_EC)
                               : std::max(shop_.small_operation * 2, latest_importing_);
    // Where every key takes long, most of that is not the arithmetic.
    return size.type == CKK_RSA ? std::min(curve * size.making, (curve + 1s) * size.making / 6)
                                : curve * size.making;
  }

  // Importing takes about as long for any size.
  [[nodiscard]] Duration time_to_get(const KeySize& size) const {
    return importing_.contains(size.type) ? importing_.at(size.type) * 2 : time_to_generate(size);
  }

  [[nodiscard]] bool is_entered(const Step& step) const {
    return std::ranges::count(shop_.entered, step, &Entered::step) != 0;
  }

  [[nodiscard]] bool unwraps_with(CK_MECHANISM_TYPE mechanism) const {
    CK_MECHANISM_INFO info{};
    return keys_.session()->C_GetMechanismInfo(keys_.token().slot, mechanism, &info) == CKR_OK &&
           (info.flags & CKF_UNWRAP) != 0;
  }

  bool make_key(const KeyKind& kind, const KeySize& size) {
    const std::string name = key_name(size.type, size.bits);
    return shop_.attempt(kind.use == KeyUse::kAgreeing ? name + " for an exchange" : name, [&] {
      if (!budget_.allows(size.on_host + time_to_get(size) + signing(size.type) * size.signing)) {
        return false;
      }
      shop_.bench.announce("making a key");
      keys_.on_host().pair(kind.type, kind.bits);
      const std::size_t generated = keys_.generated().size();
      const Instant start = budget_.now();
      keys_.key_for(kind);
      const Duration took = budget_.now() - start;
      if (keys_.generated().size() == generated) {
        importing_[size.type] = latest_importing_ = took;
      } else {
        generating_[size.type] = took / size.making;
      }
      if (size.type == CKK_RSA && size.bits == kUsualRsaBits) {
        making_rsa_ = took * 2 + signing(size.type) * size.signing;
      }
      return true;
    });
  }

  // Each algorithm is tried by itself: a device may sign with a key that it will not verify with.
  void enter_sizes(Step step, double cost) {
    const CK_KEY_TYPE type = key_type_for(step.algorithm);
    // Verifying needs a signature first, and on a curve takes twice as long.
    if (!enter(step, signing(type) * cost * (step.action == kVerify ? 3 : 1))) {
      return;
    }
    const Duration took = shop_.rota.median(shop_.entered.back().id);
    if (step.action == kSign) {
      signing_[type] = latest_signing_ = took / cost;
    }
    if (type == CKK_EC_EDWARDS && step.key_bits == kKeySizes[0].bits) {
      for (const ByteCount size : std::span(kEddsaSizes).subspan(1)) {
        step.bytes = size;
        enter(step, (took + signing(type)) * 4);
      }
    }
  }

  bool enter(const Step& step, Duration expected) {
    return shop_.attempt(subject_of(step), [&] {
      if (!budget_.allows(expected)) {
        return false;
      }
      shop_.bench.announce(subject_of(step));
      // An algorithm has one tail, which comes from its first step.
      const bool is_first = std::ranges::none_of(shop_.entered, [&](const Entered& each) {
        return each.step.algorithm == step.algorithm && each.step.action == step.action;
      });
      shop_.entered.push_back(enter_step(shop_, shop_.rota, step,
                                         is_first ? Rota::kTurnsForTail : Rota::kTurnsForMedian));
      return true;
    });
  }

  Workshop& shop_;
  Keys& keys_;
  const Algorithms& algorithms_;
  Budget budget_;
  // What P-256 would take, going by the latest key of each type, and by the latest of all.
  std::map<CK_KEY_TYPE, Duration> signing_;
  Duration latest_signing_;
  // The same for generating a key, and what importing one took.
  std::map<CK_KEY_TYPE, Duration> generating_;
  std::map<CK_KEY_TYPE, Duration> importing_;
  Duration latest_importing_{};
  Duration making_rsa_{};
  // The latest key of a parameter set, but for the small ones of SLH-DSA.
  Duration making_quick_set_{};
};

}  // namespace

void enter_key_work(Workshop& shop, const Algorithms& algorithms, const Budget& budget) {
  KeyWork work(shop, algorithms, budget);
  work.enter_named();
  for (const KeySize& size : std::span(kKeySizes).first(kUsualSizes)) {
    work.enter_pairs(size);
  }
  work.enter_secrets();
  std::vector<const ParameterSet*> sets;
  for (const Algorithm algorithm : post_quantum_algorithms()) {
    if (std::ranges::count(sets, algorithm.parameter_set()) == 0) {
      sets.push_back(algorithm.parameter_set());
    }
  }
  // The slowest come last. That leaves ML-KEM-768 and ML-DSA-65 in front.
  std::ranges::stable_partition(sets, [](const ParameterSet* set) { return !is_small_set(*set); });
  for (const ParameterSet* set : std::span(sets).first(kUsualSets)) {
    work.enter_parameter_set(*set);
  }
  // On a slow device, logins and searches matter more than further key sizes.
  work.keep_to(budget.first_of(2));
  for (const KeySize& size : std::span(kKeySizes).subspan(kUsualSizes)) {
    work.enter_pairs(size);
  }
  for (const ParameterSet* set : std::span(sets).subspan(kUsualSets)) {
    work.enter_parameter_set(*set);
  }
}

}  // namespace p11emu::clients
