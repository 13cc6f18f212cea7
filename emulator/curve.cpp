#include "emulator/curve.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace p11emu {
namespace {

double ratio(std::uint64_t numerator, std::uint64_t denominator) {
  return static_cast<double>(numerator) / static_cast<double>(denominator);
}

}  // namespace

Duration interpolate(const Curve& curve, std::uint64_t size) {
  if (curve.empty()) {
    return {};
  }
  const auto above = curve.lower_bound(size);
  if (above == curve.begin()) {
    return above->second;
  }
  const auto below = std::prev(above);
  if (above == curve.end()) {
    return below->second;
  }
  return below->second +
         (above->second - below->second) * ratio(size - below->first, above->first - below->first);
}

Duration follow_power_law(const Curve& curve, std::uint64_t size, int exponent) {
  if (curve.empty()) {
    return {};
  }
  if (const auto exact = curve.find(size); exact != curve.end()) {
    return exact->second;
  }
  const auto& [first_size, first_time] = *curve.begin();
  if (first_size == 0 || size == 0) {
    return first_time;
  }
  if (curve.size() == 1) {
    return first_time * std::pow(ratio(size, first_size), exponent);
  }
  const auto above = curve.lower_bound(std::clamp(size, first_size + 1, curve.rbegin()->first));
  const auto below = std::prev(above);
  const double slope =
      std::log(above->second / below->second) / std::log(ratio(above->first, below->first));
  return below->second * std::pow(ratio(size, below->first), slope);
}

}  // namespace p11emu
