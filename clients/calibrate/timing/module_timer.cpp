#include "clients/calibrate/timing/module_timer.h"

#include <algorithm>
#include <array>

#include "clients/calibrate/timing/workshop.h"
#include "clients/measure/dual/probe.h"
#include "emulator/profile.h"

namespace p11emu::clients {
namespace {

// After a digest and a cipher, these come first among the rest.
constexpr std::array kFurtherAlgorithms = {
    "hmac-sha256", "aes-256-cbc", "aes-128-gcm", "aes-256-gcm", "sha1", "sha512", "des3-cbc"};
// Beside the main sweeps, the rest of the work on bytes counts as this many sweeps.
constexpr std::size_t kSweepsInRest = 5;

Algorithms swept_algorithms() {
  Algorithms all = bulk_algorithms();
  all.insert(all.end(), {"aes-cmac", "des3-cmac", "chacha20-poly1305", "sha3-256", "sha3-384",
                         "sha3-512", "sha3-224", "sha512-256"});
  return all;
}

Algorithms key_algorithms() {
  return {"rsa-private",       "rsa-public",   "ecdsa-sign",    "ecdsa-verify",
          "eddsa-sign",        "eddsa-verify", "ecdh",          "ec-keygen",
          "ec-edwards-keygen", "rsa-keygen",   "secret-keygen", "aes-256-wrap",
          "aes-128-wrap",      "hkdf",         "dsa-sign",      "dsa-verify",
          "dsa-keygen",        "dh",           "dh-keygen"};
}

// SLH-DSA's larger sets take seconds for a signature, so they are measured only if they are named.
Algorithms usual_post_quantum_algorithms() {
  Algorithms all = post_quantum_algorithms();
  std::erase_if(all, [](Algorithm each) {
    return each.is_a("slh-dsa") && !each.is_a("slh-dsa-sha2-128s") &&
           !each.is_a("slh-dsa-sha2-128f");
  });
  return all;
}

// A cipher's updates cannot be gathered, so its steps are timed unless it is this much quicker
// than the other algorithm, and so perhaps done on the host.
constexpr double kMuchQuicker = 4;

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) {
    items.push_back(item);
  }
}

std::optional<std::uint32_t> session_limit_of(const Token& token) {
  const CK_ULONG limit = token.info.ulMaxSessionCount;
  return limit == CK_EFFECTIVELY_INFINITE || limit > kMaxSessions
             ? std::nullopt
             : std::optional(static_cast<std::uint32_t>(limit));
}

class ModuleTimer {
 public:
  ModuleTimer(const Connection& connection, const std::vector<KeyUri>& keys, Selection selection,
              const Budget& budget, const RunnerMaker& runners, const Lookout& lookout)
      : bench_(connection, connection.keys(keys, NamedKey::kSecretOrPair), selection.bulk, budget),
        shop_{connection, bench_, budget, lookout, selection.empty()},
        selection_(std::move(selection)),
        runners_(runners) {
    bench_.keys().maker().time_with(budget.clock());
    if (shop_.measures_all) {
      select_all();
    }
    bench_.check_named_key_is_used(all_selected());
  }

  // What matters most comes first. Each step takes a share of what the others have left.
  Measurements time_all() && {
    shop_.found.timings.max_sessions = session_limit_of(shop_.connection.token());
    time_main_sweeps();
    if (has_key_work()) {
      enter_key_work(shop_, selection_.key_work, shop_.budget.less(shop_.budget.remaining() / 3));
      time_loads(shop_, public_key_loads(shop_), runners_, share(selection_.bulk.empty() ? 3 : 7));
    }
    enter_plain_calls(shop_);
    enter_object_calls(shop_);
    time_further_sweeps();
    time_between_other_work();
    time_last();
    return std::move(shop_.found);
  }

 private:
  [[nodiscard]] Budget share(std::size_t parts) const { return shop_.budget.first_of(parts); }
  [[nodiscard]] bool has_key_work() const { return !selection_.key_work.empty(); }
  // Work on bytes gets less where there is work on keys too.
  [[nodiscard]] std::size_t bulk_parts(std::size_t parts) const {
    return has_key_work() ? parts * 4 : parts;
  }
  [[nodiscard]] bool generates_rsa_keys() const {
    return std::ranges::count(selection_.key_work, Algorithm("rsa-keygen")) != 0 &&
           shop_.wants(CKM_RSA_PKCS_KEY_PAIR_GEN);
  }

  [[nodiscard]] Algorithms all_selected() const {
    Algorithms all = selection_.bulk;
    all.insert(all.end(), selection_.key_work.begin(), selection_.key_work.end());
    return all;
  }

  void select_all() {
    selection_.bulk = bench_.algorithms(shop_.found.samples.notes);
    Algorithms further;
    for (const char* name : kFurtherAlgorithms) {
      further.push_back(Algorithm::find(name).value());
    }
    std::ranges::copy(swept_algorithms(), std::back_inserter(further));
    for (const Algorithm algorithm : further) {
      if (shop_.lists(mechanism_of(algorithm))) {
        add_once(selection_.bulk, algorithm);
      }
    }
    selection_.key_work = key_algorithms();
    std::ranges::copy(usual_post_quantum_algorithms(), std::back_inserter(selection_.key_work));
    selection_.random = true;
  }

  void time_main_sweeps() {
    const std::span<const Algorithm> bulk = selection_.bulk;
    const auto main = bulk.first(std::min(kMainSweeps, bulk.size()));
    sweep(main, shop_.budget, bulk_parts(kSweepsInRest + 1) - 1, has_key_work() ? 4 : 0);
    shop_.attempt("the cost of a call", [&] { return time_idle(shop_, share(bulk_parts(40))); });
    main_sweeps_ = dearest_first();
    if (main_sweeps_.empty()) {
      return;
    }
    shop_.attempt("Init by itself", [&] {
      return time_init_and_update(shop_, main_sweeps_[0], share(bulk_parts(12)));
    });
    // A digest puts the least on the bus, and a cipher the most.
    const Budget for_loads = share(has_key_work() ? 8 : 3);
    time_loads(shop_, bulk_loads(shop_, finest_of(main_sweeps_), main_sweeps_[0], for_loads),
               runners_, for_loads);
    time_dual_call(main_sweeps_);
  }

  void time_further_sweeps() {
    const std::span<const Algorithm> bulk = selection_.bulk;
    const auto further = bulk.subspan(std::min(kMainSweeps, bulk.size()));
    if (!main_sweeps_.empty()) {
      shop_.attempt("the FIFO", [&] {
        return time_staircase(shop_, finest_of(main_sweeps_),
                              share(has_key_work()    ? 14
                                    : further.empty() ? 2
                                                      : 3));
      });
    }
    const Budget budget =
        has_key_work() ? share(6) : shop_.budget.less(shop_.budget.remaining() / 3);
    // On a slow device, the first few are measured well rather than all badly.
    const std::size_t parts = std::min(further.size(), kFurtherAlgorithms.size());
    if (selection_.random) {
      shop_.attempt("random", [&] { return time_random(shop_, budget.first_of(parts + 1)); });
    }
    sweep(further, budget, 0, 0);
  }

  void time_between_other_work() {
    enter_bulk(shop_, share(8));
    enter_with_other_keys(shop_, share(4));
    const bool has_mix = has_key_work() && shop_.entered.size() > 1;
    // In two halves, which lie further apart in time than one run would reach.
    bench_.announce("single operations between other work");
    shop_.rota.run(share(has_mix ? 4 : 3));
    if (has_mix) {
      time_crowds(shop_, runners_, share(3));
    }
    bench_.announce("single operations between other work");
    shop_.rota.run(share(2));
    keep_calls(shop_, shop_.rota, shop_.entered_calls);
    keep_steps(shop_, shop_.rota, shop_.entered);
  }

  // None of these needs the keys, and logging out would end their handles.
  void time_last() {
    shop_.attempt("destroying the keys", [&] {
      bench_.keys().destroy_made();
      return true;
    });
    const std::size_t rest = generates_rsa_keys() ? 3 : 1;
    bench_.announce("searches");
    time_search(shop_, share(rest * 2));
    if (shop_.connection.guard().allowed() != TokenObjects::kUnguarded) {
      list_useful_keys(shop_, all_selected(), share(rest * 4));
    }
    bench_.announce("logging in");
    time_login(shop_, share(rest * 3));
    if (generates_rsa_keys()) {
      time_rsa_generation(shop_, shop_.budget);
    }
    keep_generated_keys(shop_, selection_.key_work);
    shop_.note_missing();
  }

  // Leaves `rest` shares of the budget for later steps, or `least_rest` on a very slow device.
  void sweep(std::span<const Algorithm> algorithms, const Budget& budget, std::size_t rest,
             std::size_t least_rest) {
    std::size_t left = algorithms.size();
    for (const Algorithm algorithm : algorithms) {
      shop_.attempt(algorithm.name(), [&] {
        return time_sweep(shop_, algorithm, budget, left + rest,
                          std::min(left, kFurtherAlgorithms.size()) + least_rest);
      });
      --left;
    }
  }

  [[nodiscard]] std::vector<Swept> dearest_first() const {
    std::vector<Swept> sweeps = shop_.swept;
    std::ranges::sort(sweeps, std::greater(), [](const Swept& swept) {
      return swept.smallest() * (swept.algorithm.family() == Family::kCipher ? kMuchQuicker : 1);
    });
    return sweeps;
  }

  // A digest takes any number of bytes, so it shows a step best; unless it is done on the host.
  static const Swept& finest_of(const std::vector<Swept>& sweeps) {
    const Swept& other = sweeps.back();
    return other.algorithm.family() != Family::kCipher &&
                   other.smallest() * kMuchQuicker > sweeps[0].smallest()
               ? other
               : sweeps[0];
  }

  void time_dual_call(const std::vector<Swept>& sweeps) {
    const auto has = [&](Family family) {
      return std::ranges::any_of(
          sweeps, [&](const Swept& swept) { return swept.algorithm.family() == family; });
    };
    if (!has(Family::kDigest) || !has(Family::kCipher)) {
      return;
    }
    shop_.attempt("the dual call", [&] {
      std::vector<std::string> unused_notes;
      const Algorithm digest = bench_.algorithm(bulk_algorithms(Family::kDigest), unused_notes);
      const Algorithm cipher = bench_.algorithm(bulk_algorithms(Family::kCipher), unused_notes);
      const auto [judgement, timings] =
          measure_dual(bench_, digest, cipher, share(bulk_parts(4)), shop_.small_operation);
      shop_.found.timings.dual = judgement.verdict;
      if (timings) {
        shop_.small_operation = timings->encrypt.small.minimum;
      }
      return true;
    });
  }

  Bench bench_;
  Workshop shop_;
  Selection selection_;
  const RunnerMaker& runners_;
  // The dearest first.
  std::vector<Swept> main_sweeps_;
};

}  // namespace

void Selection::add(std::string_view name) {
  const Algorithms post_quantum = post_quantum_algorithms();
  // No time follows from another here, so a broad name stands for all that it covers.
  if (const auto named = Algorithm::find(name); named && named->is_a("post-quantum")) {
    for (const Algorithm each : post_quantum) {
      if (each.is_a(*named)) {
        add_once(key_work, each);
      }
    }
    return;
  }
  const Algorithms with_keys = key_algorithms();
  Algorithms choices = swept_algorithms();
  choices.insert(choices.end(), with_keys.begin(), with_keys.end());
  choices.push_back("random");
  choices.insert(choices.end(), post_quantum.begin(), post_quantum.end());
  const Algorithm algorithm = choose_among(choices, name);
  if (algorithm == "random") {
    random = true;
  } else {
    add_once(std::ranges::count(with_keys, algorithm) != 0 ? key_work : bulk, algorithm);
  }
}

Measurements time_module(const Connection& connection, const std::vector<KeyUri>& keys,
                         const Selection& selection, const Budget& budget,
                         const RunnerMaker& runners, const Lookout& lookout) {
  return ModuleTimer(connection, keys, selection, budget, runners, lookout).time_all();
}

}  // namespace p11emu::clients
