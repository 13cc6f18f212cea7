// Public-key operations, by key size.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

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

using Chosen = std::span<const PublicKeyAlgorithm* const>;

class PublicKeyProbe {
 public:
  PublicKeyProbe(Workshop& shop, const Budget& budget)
      : shop_(shop), sampler_(shop.bench.sampler("public-key operations", budget)) {
    const Duration small = shop.bench.small_operation;
    latest_signing_ = small + std::min(small * kOperationsInSignature, kLongestFirstGuess);
    making_ = small * 2;
  }

  void add(const KeySize& size, Chosen algorithms) {
    const std::string key = fmt::format("{}-{}", size.type == CKK_RSA ? "RSA" : "P", size.bits);
    std::optional<KeyPair> pair;
    shop_.attempt(key, [&] {
      const Budget& budget = sampler_.budget();
      if (!budget.allows(size.on_host + making_ * size.making +
                         signing(size.type) * size.signing)) {
        return false;
      }
      const KeyPairSource source(size.type, size.bits);
      const Instant start = budget.now();
      pair = source.put_on(shop_.bench.session());
      making_ = (budget.now() - start) / size.making;
      return true;
    });
    if (pair) {
      add(*pair, key, size.signing, algorithms);
    }
  }

  // Each algorithm is tried by itself: a device may sign with a key that it will not verify with.
  void add(const KeyPair& pair, std::string_view key, double cost, Chosen algorithms) {
    for (const PublicKeyAlgorithm* algorithm : algorithms) {
      shop_.attempt(fmt::format("{} with {}", algorithm->name, key),
                    [&] { return add(pair, cost, *algorithm); });
    }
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

  [[nodiscard]] Duration signing(CK_KEY_TYPE type) const {
    return signing_.contains(type) ? signing_.at(type) : latest_signing_;
  }

  bool add(const KeyPair& pair, double cost, const PublicKeyAlgorithm& algorithm) {
    // Verifying needs a signature first, and on a curve takes twice as long.
    if (!sampler_.budget().allows(signing(pair.type) * cost * (algorithm.verifies ? 3 : 1))) {
      return false;
    }
    const Session& session = shop_.bench.session();
    const OperationMaker maker = public_key_operations(session, algorithm, pair);
    // An application signs between other work, and in software that can take a third longer.
    const auto id = sampler_.add({.operation = maker(session), .is_cold = true}, {});
    if (!id) {
      return false;
    }
    const LoadTiming timing{Algorithm::find(algorithm.name).value(),
                            static_cast<std::uint32_t>(pair.bits.value_or(algorithm.usual_bits)),
                            kSignedBytes};
    added_.push_back({*id, {timing, maker}, pair.type});
    if (!algorithm.verifies) {
      signing_[pair.type] = latest_signing_ = sampler_.summary(*id).median / cost;
    }
    return true;
  }

  Workshop& shop_;
  Sampler sampler_;
  // What P-256 would take, going by the latest key of each type, and by the latest of all.
  std::map<CK_KEY_TYPE, Duration> signing_;
  Duration latest_signing_;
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
    probe.add(*named, "the key that --key names", 1,
              those_for(named->type, named->public_key != CK_INVALID_HANDLE));
  }
  for (const KeySize& size : named ? std::span<const KeySize>() : kKeySizes) {
    if (const auto chosen = those_for(size.type, true); !chosen.empty()) {
      probe.add(size, chosen);
    }
  }
  shop.attempt("repeats of public-key operations", [&] {
    probe.refine();
    return true;
  });
  probe.keep();
}

}  // namespace p11emu::clients
