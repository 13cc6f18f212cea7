#include "clients/calibrate/probing/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "clients/bench/benchmarks.h"
#include "clients/calibrate/probing/load_meter.h"
#include "clients/calibrate/probing/workshop.h"

namespace p11emu::clients {
namespace {

// After a digest and a cipher, as far as the budget goes.
constexpr std::array kFurtherAlgorithms = {"hmac-sha256", "aes-256-cbc", "aes-128-gcm",
                                           "sha1",        "sha512",      "des3-cbc"};
constexpr std::size_t kMainSweeps = 2;
// Beside those, the rest of the calibration counts as this many sweeps.
constexpr std::size_t kSweepsInRest = 5;

// A cipher's updates cannot be gathered, so its steps are timed unless it is this much quicker
// than the other algorithm, and so perhaps done on the host.
constexpr double kMuchQuicker = 4;
// Under load, the sizes at which an operation takes this many times as long as the smallest.
constexpr std::array kLoadedTimes = {1.0, 8.0, 2.0};
constexpr double kFewestLoadedOperations = 30;

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) {
    items.push_back(item);
  }
}

class Prober {
 public:
  Prober(const Connection& connection, const std::optional<KeyUri>& key, Selection selection,
         const Budget& budget, const LoadMeter& meter)
      : pair_(key ? find_key_pair(connection.session(), *key) : std::nullopt),
        bench_(connection, pair_ ? std::nullopt : key, selection.bulk, budget),
        shop_{connection, bench_},
        selection_(std::move(selection)),
        budget_(budget),
        meter_(meter) {
    if (selection_.empty()) {
      select_defaults();
    }
    if (pair_ && std::ranges::count(selection_.public_key, pair_->type,
                                    &PublicKeyAlgorithm::key_type) == 0) {
      throw UsageError("--key fits none of the algorithms: add rsa-private or ecdsa-sign");
    }
  }

  // What matters most comes first. Each step takes a share of what the others have left.
  Measurements probe() && {
    shop_.found.behaviour.max_sessions = session_limit_of(shop_.connection.token());
    const std::span<const BulkAlgorithm* const> bulk = selection_.bulk;
    const std::size_t main = std::min(kMainSweeps, bulk.size());
    sweep(bulk.first(main), kSweepsInRest, selection_.public_key.empty() ? 0 : 1);
    shop_.attempt("the cost of a call", [&] { return probe_idle(shop_, share(40)); });
    const std::vector<Swept> main_sweeps = dearest_first();
    if (!main_sweeps.empty()) {
      shop_.attempt("Init by itself",
                    [&] { return probe_steps(shop_, main_sweeps[0], share(12)); });
      load(bulk_loads(main_sweeps), share(3));
      probe_dual(main_sweeps);
    }
    if (!selection_.public_key.empty()) {
      probe_public_keys(shop_, selection_.public_key, pair_, share(2));
      load(shop_.public_key_loads, share(main_sweeps.empty() ? 2 : 3));
    }
    if (!main_sweeps.empty()) {
      shop_.attempt("the FIFO",
                    [&] { return probe_staircase(shop_, finest_of(main_sweeps), share(3)); });
    }
    probe_management(shop_, share(5));
    if (selection_.random) {
      shop_.attempt("random", [&] { return probe_random(shop_, share(bulk.size() - main + 1)); });
    }
    sweep(bulk.subspan(main), 0, 0);
    return std::move(shop_.found);
  }

 private:
  [[nodiscard]] Budget share(std::size_t parts) const { return budget_.first_of(parts); }

  void select_defaults() {
    selection_.bulk = bench_.algorithms(shop_.found.samples.notes);
    for (const char* name : kFurtherAlgorithms) {
      selection_.add(name);
    }
    for (const PublicKeyAlgorithm& algorithm : public_key_algorithms()) {
      selection_.public_key.push_back(&algorithm);
    }
    selection_.random = true;
  }

  // Leaves `rest` shares for later steps, or `least_rest` on a very slow device.
  void sweep(std::span<const BulkAlgorithm* const> algorithms, std::size_t rest,
             std::size_t least_rest) {
    std::size_t left = algorithms.size();
    for (const BulkAlgorithm* algorithm : algorithms) {
      shop_.attempt(algorithm->name, [&] {
        return probe_sweep(shop_, *algorithm, budget_, left + rest, left + least_rest);
      });
      --left;
    }
  }

  [[nodiscard]] std::vector<Swept> dearest_first() const {
    std::vector<Swept> sweeps = shop_.swept;
    std::ranges::sort(sweeps, std::greater(), [](const Swept& swept) {
      return swept.smallest() * (swept.algorithm->family == Family::kCipher ? kMuchQuicker : 1);
    });
    return sweeps;
  }

  // A digest takes any number of bytes, so it shows a step best; unless it is done on the host.
  static const Swept& finest_of(const std::vector<Swept>& sweeps) {
    const Swept& other = sweeps.back();
    return other.algorithm->family != Family::kCipher &&
                   other.smallest() * kMuchQuicker > sweeps[0].smallest()
               ? other
               : sweeps[0];
  }

  // Small requests show the round trip, and large ones the engines or the bus.
  std::vector<LoadTask> bulk_loads(const std::vector<Swept>& sweeps) {
    const Duration longest = share(3).length() / kFewestLoadedOperations;
    std::vector<LoadTask> tasks;
    const auto add = [&](const Swept& swept, double times) {
      auto chosen = swept.times.begin();
      for (auto each = chosen; each != swept.times.end() && each->second <= longest; ++each) {
        chosen = chosen->second < swept.smallest() * times ? each : chosen;
      }
      const BulkAlgorithm& algorithm = *swept.algorithm;
      const LoadTiming timing{algorithm_of(algorithm), 0, chosen->first, chosen->second};
      if (std::ranges::none_of(tasks, [&](const LoadTask& task) {
            return task.timing.algorithm == timing.algorithm && task.timing.size == timing.size;
          })) {
        tasks.push_back(
            {timing, bulk_operations(algorithm, bench_.key_for(algorithm), timing.size)});
      }
    };
    for (const double times : kLoadedTimes) {
      add(sweeps[0], times);
    }
    add(finest_of(sweeps), kLoadedTimes[1]);
    return tasks;
  }

  void load(const std::vector<LoadTask>& tasks, const Budget& budget) {
    std::size_t left = tasks.size();
    for (const LoadTask& task : tasks) {
      const std::string subject =
          fmt::format("{} at {} with several callers", task.timing.algorithm.name(),
                      cell_text(task.timing.size));
      shop_.attempt(subject, [&] {
        const Sampler shows_progress = bench_.sampler(subject, budget);
        const auto timing = meter_(task, budget.first_of(left), shop_.found.samples.notes);
        if (timing) {
          shop_.found.behaviour.loads.push_back(*timing);
        }
        return timing.has_value();
      });
      --left;
    }
  }

  void probe_dual(const std::vector<Swept>& sweeps) {
    const auto has = [&](Family family) {
      return std::ranges::any_of(
          sweeps, [&](const Swept& swept) { return swept.algorithm->family == family; });
    };
    if (!has(Family::kDigest) || !has(Family::kCipher)) {
      return;
    }
    shop_.attempt("the dual call", [&] {
      const Report report = dual_benchmark().measure(bench_, share(4));
      const auto fact = [&](std::string_view key) {
        return cell_text(std::ranges::find(report.facts, key, [](const Fact& each) {
                           return std::string_view(each.name.key);
                         })->value);
      };
      Behaviour& behaviour = shop_.found.behaviour;
      behaviour.dual = verdict_named(fact("verdict"));
      // The dual call's two sizes come first.
      if (const auto& rows = report.tables[0].rows; rows.size() > 1) {
        behaviour.longest_dual = {Algorithm::find(fact("digest")).value(),
                                  Algorithm::find(fact("cipher")).value(),
                                  std::get<ByteCount>(rows[1][1]), std::get<Duration>(rows[1][2])};
      }
      return true;
    });
  }

  std::optional<KeyPair> pair_;
  Bench bench_;
  Workshop shop_;
  Selection selection_;
  const Budget& budget_;
  const LoadMeter& meter_;
};

}  // namespace

void Selection::add(std::string_view name) {
  if (const PublicKeyAlgorithm* algorithm = find_public_key_algorithm(name)) {
    add_once(public_key, algorithm);
  } else if (Algorithm::find(name).value_or(Algorithm()).family() == Family::kRandom) {
    random = true;
  } else {
    try {
      add_once(bulk, &find_bulk_algorithm(name));
    } catch (const std::runtime_error& error) {
      throw UsageError(fmt::format("{}, rsa-private, rsa-public, ecdsa-sign, ecdsa-verify, random",
                                   error.what()));
    }
  }
}

Measurements probe_module(const Connection& connection, const std::optional<KeyUri>& key,
                          const Selection& selection, const Budget& budget,
                          const LoadMeter& meter) {
  return Prober(connection, key, selection, budget, meter).probe();
}

}  // namespace p11emu::clients
