#include "clients/calibrate/fitting/pipeline.h"

#include <algorithm>
#include <cmath>

#include "clients/calibrate/fitting/cost_fit.h"

namespace p11emu::clients {
namespace {

// The search for the bus's bandwidth, in bytes a second, and what it must take off chi-squared.
constexpr double kSlowestBus = 1e4;
constexpr double kFastestBus = 1e11;
constexpr double kBusStep = 1.4;
constexpr int kBusRefinements = 12;
constexpr double kLeastGain = 10;

}  // namespace

ByteRate bus_in_pipeline(Profile hardware, std::span<const SizeSweep> sweeps) {
  const auto misfit = [&](double log_rate) {
    hardware.bus.bandwidth = {std::exp(log_rate)};
    double sum = 0;
    for (const SizeSweep& sweep : sweeps) {
      CostModel model(hardware, sweep, /*on_host=*/false);
      sum += model.misfit(model.fit(sweep.points), sweep.points);
    }
    return sum;
  };
  const double step = std::log(kBusStep);
  std::vector<double> candidates = {std::log(kFastestBus)};
  while (candidates.back() > std::log(kSlowestBus)) {
    candidates.push_back(candidates.back() - step);
  }
  std::vector<double> misfits;
  std::ranges::transform(candidates, std::back_inserter(misfits), misfit);
  const double near = candidates[std::ranges::min_element(misfits) - misfits.begin()];
  const double best = golden_section(near - step, near + step, kBusRefinements, misfit);
  const bool shows = misfit(best) < std::min(misfits[0] - kLeastGain, misfits[0] / 4);
  return shows ? ByteRate{std::exp(best)} : ByteRate();
}

}  // namespace p11emu::clients
