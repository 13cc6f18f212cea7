// The IBM 4758 on short DES operations. Each rung of the ladder is different firmware.
#include <fmt/core.h>

#include <array>

#include "clients/bench/batch.h"
#include "clients/bench/protocols/link.h"
#include "clients/papers/papers.h"

namespace p11emu::clients {
namespace {

// The text gives each rung's top rate, and not its batch size.
constexpr std::uint64_t kLargestBatch = 10'000;

struct Rung {
  int experiment;
  const char* profile;
  double kilobytes_per_second;
  // Up to experiment 4 the operations average 44 bytes; then all have 40.
  std::array<ByteCount, 2> sizes;
};

constexpr auto kRungs = std::to_array<Rung>({{2, "ibm-4758-exp2", 23, {40_B, 48_B}},
                                             {4, "ibm-4758-exp4", 290, {40_B, 48_B}},
                                             {5, "ibm-4758-exp5", 1400, {40_B, 40_B}},
                                             {6, "ibm-4758-exp6", 2500, {40_B, 40_B}},
                                             {8, "ibm-4758", 3000, {40_B, 40_B}}});

// A batch of 0 is one operation by the standard's calls.
Duration time_of(Lab& lab, const char* profile, ByteCount size, std::uint64_t batch) {
  Step step = step_of("des-cbc", size);
  step.batch = batch;
  return time_on(profile, lab.record(step));
}

ByteRate rate_of(Lab& lab, const Rung& rung, std::uint64_t batch) {
  const auto [one, other] = rung.sizes;
  return Link::rate_of(
      (one + other) * std::max<std::uint64_t>(batch, 1),
      time_of(lab, rung.profile, one, batch) + time_of(lab, rung.profile, other, batch));
}

void ladder(Lab& lab, Results& results) {
  results
      .input("Experiment 1: a request for each operation", ByteRate{9e3},
             rate_of(lab, kRungs[0], 0))
      .published_most = ByteRate{12e3};
  Plot plot{"Lindemann and Smith: short DES against batch size",
            {"Operations in a batch", Unit::kNumber},
            {"Throughput", Unit::kBytesPerSecond}};
  for (const Rung& rung : kRungs) {
    const std::string name = fmt::format("Experiment {}", rung.experiment);
    results.input(name + ": top rate in batches", ByteRate{rung.kilobytes_per_second * 1000},
                  rate_of(lab, rung, kLargestBatch),
                  "The paper's text does not give the size of these batches, so we assume 10,000 "
                  "operations.");
    Series series{name, plot.series.size()};
    for (std::uint64_t batch = 1; batch <= kLargestBatch; batch *= 10) {
      series.points.push_back({static_cast<double>(batch), rate_of(lab, rung, batch).per_second});
    }
    plot.series.push_back(series);
  }
  results.plots.push_back(plot);
}

void per_batch_cost(Lab& lab, Results& results) {
  std::vector<BatchTiming> timings;
  for (const ByteCount size : {40_B, 48_B}) {
    for (std::uint64_t batch = 1; batch <= kLargestBatch; batch *= 10) {
      timings.push_back({batch, size, time_of(lab, "ibm-4758", size, batch)});
    }
  }
  const BatchFit fit = fit_batches(timings).value();
  results.prediction(
      "Batch size up to which C1 dominates", 1000.0,
      fit.per_batch / (fit.per_operation + fit.per_byte * 40),
      "C1 is the fixed cost of a batch, which we take from experiments 1 and 2. Our figure is the "
      "size at which it is half of the batch's time. The paper reads its figure off a curve that "
      "is still rising. So is ours: at 1,000 operations, C1 is still 15% of the time.");
}

}  // namespace

void lindemann_smith(Lab& lab, Results& results) {
  ladder(lab, results);
  constexpr ByteCount kBulk = 4_B * 1024 * 1024;
  results.input("DES in bulk", ByteRate{20e6},
                Link::rate_of(kBulk, time_of(lab, "ibm-4758", kBulk, 0)));
  per_batch_cost(lab, results);
}

}  // namespace p11emu::clients
