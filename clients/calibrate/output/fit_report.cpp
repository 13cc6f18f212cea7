#include "clients/calibrate/output/fit_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "clients/measure/statistics/summary.h"
#include "common/text/phrases.h"

namespace p11emu::clients {
namespace {

// The modelled times are a curve on logarithmic axes.
constexpr int kSegments = 64;
// A larger error gets a warning.
constexpr double kLargeError = 0.1;

// By Limit.
constexpr std::array kLimits = {"callers", "device", "host's cores"};

Report empty_report() {
  const Axis size{"Size", Unit::kBytes};
  return {.name = {"calibrate", "Calibration"},
          .tables = {{{"measurements", "Measured against modelled"},
                      {{"algorithm", "algorithm"},
                       {"key_bits", "key bits"},
                       {"bytes", "size"},
                       {"seconds", "measured"},
                       {"modelled_seconds", "modelled"},
                       {"error", "error"},
                       {"held_out_error", "if held out"},
                       {"noise", "noise"}}},
                     {{"fits", "Fitted costs, with 95% intervals"},
                      {{"algorithm", "algorithm"},
                       {"key_bits", "key bits"},
                       {"fixed_seconds", "fixed cost"},
                       {"fixed_low_seconds", "from"},
                       {"fixed_high_seconds", "to"},
                       {"bytes_per_second", "throughput"},
                       {"low_bytes_per_second", "least rate"},
                       {"high_bytes_per_second", "most rate"},
                       {"bend", "bend"}}}},
          .plots = {{"Measured and modelled", size, {"Time of one operation", Unit::kSeconds}},
                    {"Residuals", size, {"Modelled over measured (%)", Unit::kNumber, false}}}};
}

Duration modelled(const Profile& profile, const SizeSweep& sweep, ByteCount size) {
  return break_down(profile, single_part_calls(sweep.algorithm, size, sweep.key_bits)).total();
}

Cell key_bits_of(const SizeSweep& sweep) {
  return sweep.key_bits == 0 ? Cell() : Cell(std::uint64_t{sweep.key_bits});
}

void add_costs(Table& table, const SweepFit& fit, const Profile& hardware) {
  const SizeSweep& sweep = fit.sweep;
  const Duration calls =
      break_down(hardware, single_part_calls(sweep.algorithm, {}, sweep.key_bits)).driver_call;
  const auto fixed = [&](double side) {
    return calls + std::max(Duration::zero(), fit.costs.fixed + fit.margins.fixed * side);
  };
  const auto rate = [&](double side) {
    const Duration per_byte = fit.costs.per_unit + fit.margins.per_unit * side;
    return per_byte > Duration::zero() ? Cell(throughput_of(per_byte)) : Cell();
  };
  table.rows.push_back({std::string(sweep.algorithm.name()), key_bits_of(sweep), fixed(0),
                        fixed(-1), fixed(1), rate(0), rate(1), rate(-1),
                        fit.correction.curve.empty() ? Cell() : Cell(Share{fit.bend})});
}

void add_series(Report& report, const SweepFit& fit, const Profile& written) {
  const SizeSweep& sweep = fit.sweep;
  const std::size_t colour = report.plots[0].series.size() / 2;
  Series measured{sweep.name(), colour, Stroke::kPoints};
  Series model{sweep.name() + ", modelled", colour, Stroke::kLine};
  Series residuals{sweep.name(), colour, Stroke::kJoinedPoints};
  Series held_out{sweep.name() + ", held out", colour, Stroke::kDashes};
  for (const SizePoint& point : sweep.points) {
    const double bytes = std::max(1.0, point.bytes());
    measured.points.push_back({bytes, to_seconds(point.time)});
    residuals.points.push_back(
        {bytes, 100 * (modelled(written, sweep, point.size) / point.time - 1)});
    if (fit.held_out.contains(point.size)) {
      held_out.points.push_back({bytes, 100 * fit.held_out.at(point.size)});
    }
  }
  const double least = measured.points.front().x;
  for (int step = 0; step <= kSegments; ++step) {
    const double bytes = least * std::pow(measured.points.back().x / least, 1.0 * step / kSegments);
    model.points.push_back(
        {bytes, to_seconds(modelled(written, sweep, ByteCount(std::llround(bytes))))});
  }
  report.plots[0].series.insert(report.plots[0].series.end(), {measured, model});
  report.plots[1].series.insert(report.plots[1].series.end(), {residuals, held_out});
}

// Public-key work has one size of input, and grows with the key.
Plot key_size_plot(const DeviceFit& fit, const Profile& written) {
  std::map<Algorithm, std::map<std::uint32_t, const SizeSweep*>> by_algorithm;
  for (const SweepFit& each : fit.sweeps) {
    if (each.sweep.key_bits != 0) {
      by_algorithm[each.sweep.algorithm][each.sweep.key_bits] = &each.sweep;
    }
  }
  Plot plot{"Signatures and other public-key work",
            {"Key size (bits)", Unit::kNumber},
            {"Time of one operation", Unit::kSeconds}};
  for (const auto& [algorithm, sweeps] : by_algorithm) {
    const std::size_t colour = plot.series.size() / 2;
    Series measured{std::string(algorithm.name()), colour, Stroke::kPoints};
    Series model{measured.label + ", modelled", colour, Stroke::kLine};
    for (const auto& [bits, sweep] : sweeps) {
      const SizePoint& point = sweep->points.front();
      measured.points.push_back({1.0 * bits, to_seconds(point.time)});
      model.points.push_back({1.0 * bits, to_seconds(modelled(written, *sweep, point.size))});
    }
    plot.series.insert(plot.series.end(), {measured, model});
  }
  return plot;
}

void add_remarks(Report& report, const SweepFit& fit) {
  const std::string name = fit.sweep.name();
  if (!fit.correction.curve.empty()) {
    report.findings.push_back(fmt::format(
        "{} bends away from the model by up to {}, which is more than the noise. The profile "
        "keeps the difference as a correction{}.",
        name, cell_text(Share{fit.bend}),
        fit.correction.is_scatter ? ", but only near the measured sizes, as it looks like scatter"
                                  : ""));
  }
  for (const ByteCount size : fit.outliers) {
    report.notes.push_back(fmt::format(
        "{}: the time at {} is an outlier, and was left out. If it is real, give it three times.",
        name, cell_text(size)));
  }
  if (fit.leaves_bytes_unpriced() || (fit.sweep.points.size() > 1 && !fit.rises_with_size())) {
    report.notes.push_back(fmt::format(
        "{}: the times do not rise with the size, so the cost of input above {} is not known{}. "
        "Add larger sizes.",
        name, cell_text(fit.sweep.points.back().size),
        fit.leaves_bytes_unpriced() ? ", and the profile marks its times as guessed" : ""));
  }
}

void warn_of_large_errors(Report& report, const SweepFit& fit, const Profile& written) {
  const SizeSweep& sweep = fit.sweep;
  const auto error_at = [&](const SizePoint& point) {
    return std::ranges::count(fit.outliers, point.size) > 0
               ? 0
               : std::abs(modelled(written, sweep, point.size) / point.time - 1);
  };
  if (const SizePoint worst = std::ranges::max(sweep.points, {}, error_at);
      error_at(worst) > kLargeError) {
    report.notes.push_back(fmt::format(
        "{}: the profile is {} off the time at {}. The model cannot follow these times, or they "
        "are very noisy.",
        sweep.name(), cell_text(Share{error_at(worst)}), cell_text(worst.size)));
  }
  if (const double error = fit.median_held_out_error().value_or(0); error > kLargeError) {
    report.notes.push_back(fmt::format(
        "{}: held-out sizes are predicted {} off, so trust the profile only near the measured "
        "sizes, or measure more of them.",
        sweep.name(), cell_text(Share{error})));
  }
}

// The median over all sweeps. Empty if none has an inner size.
std::optional<Share> held_out_error_of(const DeviceFit& fit) {
  std::vector<double> errors;
  for (const SweepFit& each : fit.sweeps) {
    for (const auto& [size, error] : each.held_out) {
      errors.push_back(std::abs(error));
    }
  }
  return errors.empty() ? std::nullopt : std::optional(Share{median_of(errors)});
}

void add_hardware(Report& report, const Profile& written) {
  report.facts.insert(
      report.facts.end(),
      {{{"call_seconds", "Each call"}, written.driver.call},
       {{"round_trip_seconds", "Round trip"}, written.bus.round_trip},
       {{"setup_seconds", "Setup"}, written.device.setup},
       {{"engines", "Engines"}, std::uint64_t{written.engines[kMainEngine].count}},
       {{"bus_bytes_per_second", "Bus"},
        written.bus.bandwidth == ByteRate() ? Cell() : Cell(written.bus.bandwidth)},
       {{"fifo_bytes", "FIFO depth"}, or_empty(written.bus.fifo_depth)},
       {{"max_request_bytes", "Longest request"}, or_empty(written.driver.max_request)},
       {{"jitter", "Jitter"}, Share{written.device.jitter}}});
}

}  // namespace

Report fit_report(const DeviceFit& fit, const Profile& written) {
  Report report = empty_report();
  std::vector<double> errors;

  for (const SweepFit& each : fit.sweeps) {
    const SizeSweep& sweep = each.sweep;
    for (const SizePoint& point : sweep.points) {
      const Duration time = modelled(written, sweep, point.size);
      errors.push_back(std::abs(time / point.time - 1));
      Cell held_out;
      if (const auto found = each.held_out.find(point.size); found != each.held_out.end()) {
        held_out = Share{found->second};
      }
      report.tables[0].rows.push_back({std::string(sweep.algorithm.name()), key_bits_of(sweep),
                                       point.size, point.time, time, Share{time / point.time - 1},
                                       held_out, Share{point.noise}});
    }
    add_costs(report.tables[1], each, fit.hardware);
    add_remarks(report, each);
    warn_of_large_errors(report, each, written);
    if (sweep.points.size() > 1) {
      add_series(report, each, written);
    }
  }
  report.plots.insert(report.plots.begin(), key_size_plot(fit, written));
  std::erase_if(report.plots, [](const Plot& plot) { return plot.series.empty(); });
  add_hardware(report, written);
  report.facts.insert(report.facts.end(),
                      // Corrections make the first zero, so people are not shown it.
                      {{{"median_error", ""}, Share{median_of(errors)}},
                       {{"median_held_out_error", "Median error, held-out sizes"},
                        or_empty(held_out_error_of(fit))}});
  report.notes.insert(report.notes.end(), fit.assumptions.begin(), fit.assumptions.end());
  return report;
}

Mark fit_verdict(const DeviceFit& fit, const std::string& file) {
  std::vector<std::string> doubtful;
  for (const SweepFit& each : fit.sweeps) {
    if (each.leaves_bytes_unpriced() || each.median_held_out_error().value_or(0) > kLargeError) {
      doubtful.push_back(each.sweep.name());
    }
  }
  const std::optional<Share> error = held_out_error_of(fit);
  std::string text =
      fmt::format("The profile {} prices {}. ", file, counted(fit.priced.size(), "algorithm"));
  text += error ? fmt::format("At sizes that were held out of the fit, its median error is {}.",
                              cell_text(*error))
                : "The table has too few sizes to test the fit.";
  if (!doubtful.empty()) {
    text +=
        fmt::format(" For {}, trust it only near the table's sizes.", fmt::join(doubtful, ", "));
  }
  return {error && doubtful.empty() ? Tone::kGood : Tone::kUnsure, text};
}

void leave_fit_to_scripts(Report& report) {
  report.tables[0].name.label.clear();
  for (Fact& fact : report.facts) {
    if (fact.name.key == "median_held_out_error") {
      fact.name.label.clear();
    }
  }
  // The table of fitted costs has each bend.
  report.findings.clear();
}

Table load_table(std::span<const LoadTiming> loads) {
  Table table{{"loads", "With several callers"},
              {{"algorithm", "algorithm"},
               {"bytes", "size"},
               {"callers", "callers"},
               {"operations_per_second", "operations/s"},
               {"parallelism", "over one caller"},
               {"limit", "limited by"}}};
  for (const LoadTiming& load : loads) {
    table.rows.push_back({std::string(load.algorithm.name()), load.size,
                          std::uint64_t{load.callers}, load.per_second,
                          Factor{load.per_second * to_seconds(load.alone)},
                          std::string(kLimits.at(static_cast<std::size_t>(load.limit)))});
  }
  return table;
}

}  // namespace p11emu::clients
