// From all that was measured to the terms of a profile.
#pragma once

#include "clients/calibrate/fitting/sweep_fit.h"
#include "clients/calibrate/module_timings.h"

namespace p11emu::clients {

struct DeviceFit {
  // Its driver, bus, device, engines and calls, and the algorithms that are `priced`.
  Profile hardware;
  std::vector<SweepFit> sweeps;
  Algorithms priced;
  bool knows_engines = false;
  // What was merged or assumed, since the timings cannot tell.
  std::vector<std::string> assumptions;

  // Fills in `priced` and their costs from the sweeps, once the rest of `hardware` is known.
  void price_sweeps();
  [[nodiscard]] bool is_priced(Algorithm algorithm) const;
  AlgorithmProfile& costs_of(Algorithm algorithm) { return hardware.algorithms[algorithm.index()]; }

  // The most that a request can cost by itself: no algorithm's fixed cost is less. Empty if the
  // host does all the work.
  [[nodiscard]] std::optional<Duration> cheapest_trip() const;
  // Without one, a request's cost cannot be told from that of the public-key work in it.
  [[nodiscard]] bool has_bulk_request() const;
  // What is left of a sweep's fixed cost once its requests are paid for.
  [[nodiscard]] Duration per_op_of(const SweepFit& fit) const;
};

// The power law between key sizes cannot pass through zero.
inline constexpr Duration kShortestPerOp{1};

// A cipher, a digest or a MAC.
bool is_bulk(Algorithm algorithm);

// Both take at least one sweep.
DeviceFit fit_table(const std::vector<SizeSweep>& sweeps);
DeviceFit fit_module(std::vector<SizeSweep> sweeps, const ModuleTimings& timings);

}  // namespace p11emu::clients
