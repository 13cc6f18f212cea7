// A fit's `[algorithms.*]`, before they are text.
#pragma once

#include "clients/calibrate/fitting/device_fit.h"

namespace p11emu::clients {

struct AlgorithmTable {
  Algorithm algorithm;
  AlgorithmProfile costs;
  // What it would cost without a table of its own.
  AlgorithmProfile inherited;
  // The sweeps that it comes from. None if it stands in for a family.
  std::vector<const SweepFit*> sweeps;
  // Whose costs it assumes, in that case.
  Algorithm model;
};

// One for each measured algorithm, and one for the unmeasured rest of each family. They point
// into `fit`.
std::vector<AlgorithmTable> algorithm_tables(const DeviceFit& fit);

}  // namespace p11emu::clients
