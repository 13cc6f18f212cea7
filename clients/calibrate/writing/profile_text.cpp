#include "clients/calibrate/writing/profile_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "clients/calibrate/tables/text.h"
#include "clients/calibrate/writing/algorithm_tables.h"
#include "clients/report/formats.h"
#include "clients/report/report.h"

namespace p11emu::clients {
namespace {

constexpr int kProfileFormat = 1;
constexpr std::size_t kLineWidth = 100;
// The range that a profile can state.
constexpr double kSlowestRate = 1;
constexpr double kFastestRate = 1e17;

constexpr std::array kDualModes = {"two-pass", "serial", "parallel"};

// In steps of a thousand from the first unit, to six digits.
std::string in_units(double value, std::span<const std::string_view> units) {
  std::size_t unit = 0;
  for (; std::abs(value) >= 1000 && unit + 1 < units.size(); ++unit) {
    value /= 1000;
  }
  return fmt::format("\"{:.6g}{}\"", std::round(value * 1e6) / 1e6, units[unit]);
}

std::string toml(Duration time) {
  return in_units(time.count(), std::to_array<std::string_view>({"ns", "us", "ms", "s"}));
}

std::string toml(ByteRate rate) {
  return in_units(std::clamp(rate.per_second, kSlowestRate, kFastestRate),
                  std::to_array<std::string_view>({"B/s", "KB/s", "MB/s", "GB/s"}));
}

std::string toml(ByteCount size) { return fmt::format("\"{}B\"", size.count()); }

std::string toml(const Curve& curve) {
  std::vector<std::string> points;
  for (const auto& [size, time] : curve) {
    points.push_back(fmt::format("{} = {}", size, toml(time)));
  }
  return fmt::format("{{ {} }}", fmt::join(points, ", "));
}

std::string comment(std::string_view text) {
  std::string lines;
  std::string line = "#";
  for (const std::string_view word : words_of(text)) {
    if (line.size() + word.size() >= kLineWidth) {
      lines += std::exchange(line, "#") + '\n';
    }
    line.append(" ").append(word);
  }
  return lines + line + '\n';
}

// A table of the keys that say something, or nothing at all.
class Section {
 public:
  explicit Section(std::string name) : name_(std::move(name)) {}

  Section& key(std::string_view name, bool is_needed, const std::string& value) {
    text_ += is_needed ? fmt::format("{} = {}\n", name, value) : "";
    return *this;
  }
  Section& key(std::string_view name, Duration time) {
    return key(name, time > Duration::zero(), toml(time));
  }
  Section& key(std::string_view name, std::optional<ByteCount> size) {
    return key(name, size.has_value(), toml(size.value_or(ByteCount())));
  }
  void remark(std::string_view text) { text_ += comment(text); }

  [[nodiscard]] std::string text() const {
    return text_.empty() ? "" : fmt::format("\n[{}]\n{}", name_, text_);
  }

 private:
  std::string name_;
  std::string text_;
};

std::string hardware_text(const Profile& hardware) {
  const auto& [bandwidth, fifo_depth, burst_overhead, width, mode, load, round_trip] = hardware.bus;
  const DeviceProfile& device = hardware.device;
  Section engines("engines");
  for (const EngineKind& kind : hardware.engines) {
    engines.key(kind.name, true, std::to_string(kind.count));
  }
  return Section("driver")
             .key("call", hardware.driver.call)
             .key("max_request", hardware.driver.max_request)
             .key("init", hardware.driver.init == InitMode::kRequest, json_string("request"))
             .text() +
         Section("bus")
             .key("bandwidth", bandwidth != ByteRate(), toml(bandwidth))
             .key("fifo_depth", fifo_depth)
             .key("burst_overhead", burst_overhead)
             .key("round_trip", round_trip)
             .text() +
         Section("device")
             .key("setup", true, toml(device.setup))
             .key("dual", true, json_string(kDualModes.at(static_cast<std::size_t>(device.dual))))
             .key("multipart", !device.multipart, "false")
             .key("max_sessions", device.max_sessions.has_value(),
                  std::to_string(device.max_sessions.value_or(0)))
             .key("jitter", device.jitter > 0, fmt::format("{:.3f}", device.jitter))
             .text() +
         engines.text();
}

std::string remark_on(const SweepFit& fit) {
  const auto& points = fit.sweep.points;
  const std::string fixed =
      fmt::format("{} +/- {}", cell_text(fit.costs.fixed), cell_text(fit.margins.fixed));
  if (points.size() == 1) {
    return fmt::format("{}: {}, at one size only.", fit.sweep.name(), fixed);
  }
  std::string remark =
      fmt::format("Fitted from {} to {}: {} and {} +/- {} a byte, with 95% confidence.",
                  cell_text(points.front().size), cell_text(points.back().size), fixed,
                  cell_text(fit.costs.per_unit), cell_text(fit.margins.per_unit));
  for (const ByteCount size : fit.outliers) {
    remark += fmt::format(" The time at {} was left out as an outlier.", cell_text(size));
  }
  if (!fit.correction.curve.empty()) {
    remark += fmt::format(" The times {} that by up to {}.",
                          fit.correction.is_scatter ? "scatter around" : "bend away from",
                          cell_text(Share{fit.bend}));
  }
  if (const auto error = fit.median_held_out_error()) {
    remark += fmt::format(" The median error at held-out sizes is {}.", cell_text(Share{*error}));
  }
  return remark;
}

std::string algorithm_text(const AlgorithmTable& table, const Profile& hardware) {
  Section section(fmt::format("algorithms.{}", table.algorithm.name()));
  for (const SweepFit* fit : table.sweeps) {
    section.remark(remark_on(*fit));
  }
  if (table.sweeps.empty()) {
    section.remark(fmt::format("Assumed: those not listed cost as {}.", table.model.name()));
  }
  const AlgorithmProfile& costs = table.costs;
  const AlgorithmProfile& inherited = table.inherited;
  const bool is_by_key_size = !costs.per_op.empty() && !costs.per_op.contains(0);
  return section
      .key("engine", costs.engine != inherited.engine,
           json_string(costs.engine ? hardware.engines[*costs.engine].name : "host"))
      .key("throughput", costs.throughput != ByteRate() || inherited.throughput != ByteRate(),
           toml(costs.throughput))
      .key("per_op", !costs.per_op.empty() || !inherited.per_op.empty(),
           is_by_key_size ? toml(costs.per_op) : toml(interpolate(costs.per_op, 0)))
      .key("correction", costs.correction != inherited.correction, toml(costs.correction))
      .text();
}

}  // namespace

std::string profile_text(const DeviceFit& fit, const Origin& origin) {
  std::string text = fmt::format("format = {}\ndescription = {}\nsource = {}\n\n", kProfileFormat,
                                 json_string(origin.description), json_string(origin.source));
  text += comment("Timing from outside cannot separate every term. What was merged or assumed:");
  for (const std::string& assumption : fit.assumptions) {
    text += comment("- " + assumption);
  }
  text += comment("- An algorithm that no table below covers costs only its request.");
  text += hardware_text(fit.hardware);
  for (const AlgorithmTable& table : algorithm_tables(fit)) {
    text += algorithm_text(table, fit.hardware);
  }
  for (const Algorithm algorithm : fit.unsupported) {
    Section section(fmt::format("algorithms.{}", algorithm.name()));
    section.remark("The module lists no mechanism for it.");
    text += section.key("supported", true, "false").text();
  }
  Section calls("calls");
  for (const auto& [function, per_op] : fit.calls) {
    calls.key(function, true, toml(per_op));
  }
  return text + calls.text();
}

}  // namespace p11emu::clients
