// Measures a live module for calibration, through PKCS#11 alone.
#pragma once

#include <functional>
#include <tuple>

#include "clients/calibrate/samples.h"
#include "clients/calibrate/timing/load_meter.h"
#include "clients/calibrate/timing/lookout.h"
#include "clients/measure/bench.h"

namespace p11emu::clients {

// What --algorithms names. With none, all that the module offers is measured.
struct Selection {
  Algorithms bulk;
  // Public-key operations, and making, deriving and wrapping keys.
  Algorithms key_work;
  bool random = false;

  // Throws if the algorithm cannot be measured.
  void add(std::string_view name);
  [[nodiscard]] bool empty() const { return bulk.empty() && key_work.empty() && !random; }
};

struct LoadTask {
  // With the figures of several callers still to be found.
  LoadTiming timing;
  OperationMaker operations;
  // What one of the operations consists of.
  std::vector<Step> steps;
};

// Several callers of the task's operation. Opening their sessions comes out of the budget.
using RunnerMaker = std::function<LoadRunner(const LoadTask&, const Budget&)>;

// Each caller is a thread with a session of its own. `connection` must outlive the runners.
RunnerMaker thread_runners(const Connection& connection);

struct Measurements {
  Samples samples;
  ModuleTimings timings;
  // The URIs of keys that were not named, but would let more be measured. A note names them too.
  std::vector<std::string> useful_keys;

  auto fields() { return std::tie(samples, timings, useful_keys); }
};

// Gives what it has when the budget ends. Whatever the module refuses or fails becomes a note.
Measurements time_module(const Connection& connection, const std::vector<KeyUri>& keys,
                         const Selection& selection, const Budget& budget,
                         const RunnerMaker& runners, const Lookout& lookout = {});

}  // namespace p11emu::clients
