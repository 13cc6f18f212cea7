#include "clients/calibrate/writing/algorithm_tables.h"

#include <algorithm>

namespace p11emu::clients {
namespace {

// The power law between key sizes cannot pass through zero.
constexpr Duration kShortestPerOp{1};
// A smaller share of the fixed cost is rounding.
constexpr double kNegligible = 1e-5;

void add_sweep(AlgorithmTable& table, const DeviceFit& device, const SweepFit& fit) {
  AlgorithmProfile& costs = table.costs;
  // Key sizes share one throughput and correction: those of the sweep that has the most sizes.
  if (std::ranges::all_of(table.sweeps, [&](const SweepFit* other) {
        return other->sweep.points.size() < fit.sweep.points.size();
      })) {
    costs.engine = fit.engine;
    costs.throughput = throughput_of(fit.costs.per_unit);
    costs.correction = fit.correction.curve;
  }
  const Duration per_op = device.per_op_of(fit);
  if (fit.sweep.key_bits != 0) {
    costs.per_op[fit.sweep.key_bits] = std::max(per_op, kShortestPerOp);
  } else if (per_op > fit.costs.fixed * kNegligible) {
    costs.per_op[0] = per_op;
  }
  table.sweeps.push_back(&fit);
}

const AlgorithmTable* first_of(const std::vector<AlgorithmTable>& tables, Family family) {
  const auto found = std::ranges::find(
      tables, family, [](const AlgorithmTable& each) { return each.algorithm.family(); });
  return found == tables.end() ? nullptr : &*found;
}

void add_stand_in(std::vector<AlgorithmTable>& tables, std::string_view name, Family like) {
  const Algorithm broad = Algorithm::find(name).value();
  const AlgorithmTable* model = first_of(tables, like);
  if (model != nullptr && std::ranges::count(tables, broad, &AlgorithmTable::algorithm) == 0) {
    AlgorithmTable table{.algorithm = broad, .costs = model->costs, .model = model->algorithm};
    table.costs.correction.clear();
    tables.push_back(table);
  }
}

void add_stand_ins(std::vector<AlgorithmTable>& tables) {
  add_stand_in(tables, "cipher", Family::kCipher);
  add_stand_in(tables, "digest", Family::kDigest);
  // An HMAC costs as its hash, but not if the host does that: its key is on the device.
  const AlgorithmTable* digest = first_of(tables, Family::kDigest);
  const bool hashes_on_host = digest != nullptr && digest->costs.on_host();
  if (digest == nullptr || hashes_on_host) {
    add_stand_in(tables, "hmac", Family::kMac);
  }
  if (hashes_on_host) {
    add_stand_in(tables, "hmac", Family::kCipher);
  }
}

}  // namespace

std::vector<AlgorithmTable> algorithm_tables(const DeviceFit& fit) {
  std::vector<AlgorithmTable> tables;
  const auto table_of = [&](Algorithm algorithm) {
    return std::ranges::find(tables, algorithm, &AlgorithmTable::algorithm);
  };
  for (const SweepFit& sweep : fit.sweeps) {
    if (table_of(sweep.sweep.algorithm) == tables.end()) {
      tables.push_back({sweep.sweep.algorithm});
    }
    add_sweep(*table_of(sweep.sweep.algorithm), fit, sweep);
  }
  add_stand_ins(tables);

  for (AlgorithmTable& table : tables) {
    const std::vector<Algorithm> order = table.algorithm.lookup_order();
    const auto broader = std::find_if(order.begin() + 1, order.end(), [&](Algorithm each) {
      return table_of(each) != tables.end();
    });
    if (broader != order.end()) {
      table.inherited = table_of(*broader)->costs;
    }
  }
  return tables;
}

}  // namespace p11emu::clients
