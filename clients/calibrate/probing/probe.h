// Measures a live module for calibration, through PKCS#11 alone.
#pragma once

#include <functional>

#include "clients/bench/bench.h"
#include "clients/calibrate/behaviour.h"
#include "clients/calibrate/samples.h"
#include "clients/load/public_key.h"

namespace p11emu::clients {

// What --algorithms names. With none, a default list is measured.
struct Selection {
  Algorithms bulk;
  std::vector<const PublicKeyAlgorithm*> public_key;
  bool random = false;

  // Throws if the algorithm cannot be measured.
  void add(std::string_view name);
  [[nodiscard]] bool empty() const { return bulk.empty() && public_key.empty() && !random; }
};

struct LoadTask {
  // With `callers` and `per_second` still to be found.
  LoadTiming timing;
  OperationMaker operations;
};

// Empty if the budget is too short. Adds to the notes what limited the result.
using LoadMeter = std::function<std::optional<LoadTiming>(const LoadTask&, const Budget&,
                                                          std::vector<std::string>& notes)>;

struct Measurements {
  Samples samples;
  Behaviour behaviour;
};

// Gives what it has when the budget ends. Whatever the module refuses or fails becomes a note.
Measurements probe_module(const Connection& connection, const std::optional<KeyUri>& key,
                          const Selection& selection, const Budget& budget, const LoadMeter& meter);

}  // namespace p11emu::clients
