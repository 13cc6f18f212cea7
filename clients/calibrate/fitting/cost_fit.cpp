#include "clients/calibrate/fitting/cost_fit.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace p11emu::clients {
namespace {

// Enough to find a cost per byte that is a millionth of the bound on it to four digits.
constexpr int kSteps = 50;
// A cost per byte that adds less than this share to the longest time is none.
constexpr double kNegligible = 1e-5;

}  // namespace

double freedom_of(std::span<const SizePoint> points) {
  return std::max(1.0, static_cast<double>(points.size()) - 2);
}

double golden_section(double low, double high, int steps,
                      const std::function<double(double)>& cost) {
  // `inner` is always nearer to `high` than to `low`; the two ends swap as needed.
  double inner = std::lerp(low, high, 1 / std::numbers::phi);
  double least = cost(inner);
  for (int step = 0; step < steps; ++step) {
    const double other = std::lerp(low, inner, 1 / std::numbers::phi);
    if (const double there = cost(other); there < least) {
      high = std::exchange(inner, other);
      least = there;
    } else {
      low = std::exchange(high, other);
    }
  }
  return inner;
}

ByteRate throughput_of(Duration per_byte) { return {1 / to_seconds(per_byte)}; }

CostModel::CostModel(Profile hardware, const SizeSweep& sweep, bool on_host)
    : profile_(std::move(hardware)), algorithm_(sweep.algorithm), key_bits_(sweep.key_bits) {
  const std::vector<Call>& empty = calls({});
  if (on_host) {
    profile_.algorithms[empty.back().operation.algorithm.index()].engine.reset();
  }
  trips_ = static_cast<double>(break_down(profile_, empty).requests);
}

Line CostModel::fit(std::span<const SizePoint> points) {
  double misfit = 0;
  const auto best_with = [&](double per_byte) {
    // With the trips' cost as the fixed part, no service is cut off at zero.
    Line costs{profile_.device.setup * trips_, Duration(per_byte)};
    std::vector<double> residuals;
    double sum = 0;
    double weights = 0;
    for (const SizePoint& point : points) {
      residuals.push_back((point.time - time(costs, point.size) + costs.fixed).count());
      sum += point.weight() * residuals.back();
      weights += point.weight();
    }
    costs.fixed = Duration(std::max(0.0, sum / weights));
    misfit = 0;
    for (std::size_t index = 0; index < points.size(); ++index) {
      misfit += points[index].weight() * std::pow(residuals[index] - costs.fixed.count(), 2);
    }
    return costs;
  };
  if (points.size() == 1) {
    return best_with(0);
  }
  double bound = 0;
  for (const SizePoint& point : points) {
    bound = std::max(bound, point.size.empty() ? 0 : point.time.count() / point.bytes());
  }
  const double per_byte = golden_section(0, bound, kSteps, [&](double tried) {
    best_with(tried);
    return misfit;
  });
  const bool counts = per_byte * points.back().bytes() > points.back().time.count() * kNegligible;
  return best_with(counts ? per_byte : 0);
}

double CostModel::misfit(const Line& costs, std::span<const SizePoint> points) {
  double sum = 0;
  for (const SizePoint& point : points) {
    sum += point.weight() * std::pow((point.time - time(costs, point.size)).count(), 2);
  }
  return sum;
}

// The chi-squared test, by Wilson and Hilferty's approximation.
bool CostModel::bends(const Line& costs, std::span<const SizePoint> points) {
  const double variance = 2 / (9 * freedom_of(points));
  return misfit(costs, points) >
         freedom_of(points) * std::pow(1 - variance + kBendDeviations * std::sqrt(variance), 3);
}

Duration CostModel::time(const Line& costs, ByteCount size, const Curve& correction) {
  const std::vector<Call>& operation = calls(size);
  AlgorithmProfile& priced = profile_.algorithms[operation.back().operation.algorithm.index()];
  priced.throughput = throughput_of(costs.per_unit);
  priced.per_op[0] = costs.fixed - profile_.device.setup * trips_;
  priced.correction = correction;
  return break_down(profile_, operation).total();
}

std::optional<std::uint64_t> CostModel::correction_key(ByteCount size) const {
  const Call call = single_part_calls(algorithm_, size, key_bits_).back();
  const ByteCount input = call.in.size + call.extra_in;
  if (call.in.size != size || (trips_ > 0 && input > profile_.driver.max_request.value_or(input))) {
    return std::nullopt;
  }
  return input.count();
}

const std::vector<Call>& CostModel::calls(ByteCount size) {
  std::vector<Call>& operation = calls_[size];
  if (operation.empty()) {
    operation = single_part_calls(algorithm_, size, key_bits_);
  }
  return operation;
}

}  // namespace p11emu::clients
