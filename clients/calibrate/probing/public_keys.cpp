// Public-key operations, by key size.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "clients/calibrate/probing/workshop.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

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
constexpr auto kKeySizes = std::to_array<KeySize>({
    {CKK_EC, 256, 1, 1, 0ms},
    {CKK_RSA, 2048, 12, 30, 400ms},
    {CKK_EC, 384, 4, 4, 0ms},
    {CKK_RSA, 1024, 2, 4, 50ms},
    {CKK_RSA, 3072, 40, 150, 1500ms},
    {CKK_EC, 521, 9, 9, 0ms},
    {CKK_RSA, 4096, 100, 500, 8s},
});

// Before the first signature, this many small operations stand in for it, up to a limit.
constexpr double kOperationsInSignature = 100;
constexpr Duration kLongestFirstGuess = 1s;

class PublicKeyProbe {
 public:
  PublicKeyProbe(Workshop& shop, const Budget& budget)
      : shop_(shop), sampler_(shop.bench.sampler("public-key operations", budget)) {
    const Duration small = shop.bench.small_operation;
    signing_ = small + std::min(small * kOperationsInSignature, kLongestFirstGuess);
    making_ = small * 2;
  }

  bool add(const KeySize& size, std::span<const PublicKeyAlgorithm* const> algorithms) {
    const Budget& budget = sampler_.budget();
    if (!budget.allows(size.on_host + making_ * size.making + signing_ * size.signing)) {
      return false;
    }
    const KeyPairSource source(size.type, size.bits);
    const Instant start = budget.now();
    const KeyPair pair = source.put_on(shop_.bench.session());
    making_ = (budget.now() - start) / size.making;
    return add(pair, size.signing, algorithms);
  }

  bool add(const KeyPair& pair, double cost,
           std::span<const PublicKeyAlgorithm* const> algorithms) {
    const Session& session = shop_.bench.session();
    for (const PublicKeyAlgorithm* algorithm : algorithms) {
      // Verifying needs a signature first, and on a curve takes twice as long.
      if (!sampler_.budget().allows(signing_ * cost * (algorithm->verifies ? 3 : 1))) {
        return false;
      }
      const OperationMaker maker = public_key_operations(session, *algorithm, pair);
      const auto id = sampler_.add({maker(session)}, {});
      if (!id) {
        return false;
      }
      const LoadTiming timing{Algorithm::find(algorithm->name).value(),
                              static_cast<std::uint32_t>(pair.bits.value_or(algorithm->usual_bits)),
                              kSignedBytes};
      added_.push_back({*id, {timing, maker}, pair.type});
      if (!algorithm->verifies) {
        signing_ = sampler_.summary(*id).median / cost;
      }
    }
    return true;
  }

  void refine() { sampler_.refine(); }

  void keep() {
    std::vector<CK_KEY_TYPE> loaded;
    for (auto& [id, task, type] : added_) {
      shop_.keep_samples(sampler_, id, {task.timing.algorithm, task.timing.key_bits, kSignedBytes});
      task.timing.alone = sampler_.summary(id).median;
      if (std::ranges::count(loaded, type) == 0) {
        loaded.push_back(type);
        shop_.public_key_loads.push_back(task);
      }
    }
  }

 private:
  struct Added {
    Sampler::Id id;
    LoadTask task;
    CK_KEY_TYPE type;
  };

  Workshop& shop_;
  Sampler sampler_;
  // What P-256 would take, going by the latest key.
  Duration signing_;
  Duration making_;
  std::vector<Added> added_;
};

}  // namespace

void probe_public_keys(Workshop& shop, std::span<const PublicKeyAlgorithm* const> algorithms,
                       const std::optional<KeyPair>& named, const Budget& budget) {
  const auto those_for = [&](CK_KEY_TYPE type, bool has_public_key) {
    std::vector<const PublicKeyAlgorithm*> chosen;
    std::ranges::copy_if(algorithms, std::back_inserter(chosen), [&](const auto* algorithm) {
      return algorithm->key_type == type && (has_public_key || !algorithm->verifies);
    });
    return chosen;
  };
  PublicKeyProbe probe(shop, budget);
  if (named) {
    shop.attempt("the key that --key names", [&] {
      return probe.add(*named, 1, those_for(named->type, named->public_key != CK_INVALID_HANDLE));
    });
  }
  for (const KeySize& size : named ? std::span<const KeySize>() : kKeySizes) {
    if (const auto chosen = those_for(size.type, true); !chosen.empty()) {
      shop.attempt(fmt::format("{}-{}", size.type == CKK_RSA ? "RSA" : "P", size.bits),
                   [&] { return probe.add(size, chosen); });
    }
  }
  shop.attempt("repeats of public-key operations", [&] {
    probe.refine();
    return true;
  });
  probe.keep();
}

}  // namespace p11emu::clients
