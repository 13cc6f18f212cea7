// Finds the most operations a second that several callers get through.
#pragma once

#include <functional>

#include "clients/calibrate/module_timings.h"
#include "clients/measure/budget.h"

namespace p11emu::clients {

// Callers that start together, and each repeat one operation at least once.
struct LoadRun {
  Instant start;
  // For each caller, when its operations returned.
  std::vector<std::vector<Instant>> returns;
  // How many callers were on a processor or waiting for one, on average.
  double runnable = 0;
  double host_cores = 1;
  // How many were on one.
  double running = 0;
};

// It uses fewer callers if the token has no more sessions. None starts an operation after `length`.
using LoadRunner = std::function<LoadRun(std::size_t callers, Duration length)>;

// Operations a second while all callers were at work, so without the idle start and end of the run.
// `alone` is the time of one for a lone caller.
double steady_throughput(const LoadRun& run, Duration alone);

// Adds callers, up to `most_callers`, until most of them queue. Gives `timing` with the best run
// filled in, or nothing if the budget allows none.
std::optional<LoadTiming> measure_load(LoadTiming timing, const LoadRunner& runner,
                                       std::size_t most_callers, const Budget& budget);

}  // namespace p11emu::clients
