#include "clients/calibrate/fitting/sweep_fit.h"

#include <algorithm>
#include <cmath>

namespace p11emu::clients {
namespace {

using Points = std::vector<SizePoint>;

// Noise alone passes for a bend once in 500 sweeps.
constexpr double kBendDeviations = 2.88;
constexpr double kIntervalDeviations = 1.96;

// How far off the line a lone point must be to be an outlier. An end may be the start of a bend,
// with nothing beyond it to tell.
constexpr double kInnerOutlier = 0.1;
constexpr double kEndOutlier = 0.4;
// A time that is this many times those on both sides of it is an outlier on any curve.
constexpr double kSpike = 1.5;
constexpr std::size_t kPointsForEachOutlier = 4;

// A point this much noisier than most, and on the line within its noise, says nothing of a bend.
constexpr double kUnusualNoise = 3;
// Past the largest size, the last slope goes on up to this many times that size.
constexpr std::uint64_t kReach = 1024;
constexpr std::size_t kMostFolds = 24;

double bytes_of(const SizePoint& point) { return static_cast<double>(point.size.count()); }

double freedom_of(const Points& points) {
  return std::max(1.0, static_cast<double>(points.size()) - 2);
}

// The chi-squared test, by Wilson and Hilferty's approximation.
bool bends(CostModel& model, const Line& costs, const Points& points) {
  const double variance = 2 / (9 * freedom_of(points));
  return model.misfit(costs, points) >
         freedom_of(points) * std::pow(1 - variance + kBendDeviations * std::sqrt(variance), 3);
}

// Longer input takes no less time, and no more than in proportion.
bool is_spike(const Points& points, std::size_t index) {
  const SizePoint& point = points[index];
  const auto exceeds = [&](const SizePoint& other) {
    return point.time > other.time * kSpike * std::max(1.0, point.size / other.size);
  };
  const auto falls_short_of = [&](const SizePoint& other) {
    return point.time * kSpike * std::max(1.0, other.size / point.size) < other.time;
  };
  const bool is_first = index == 0;
  const bool is_last = index + 1 == points.size();
  return is_first  ? exceeds(points[1]) && exceeds(points[2])
         : is_last ? falls_short_of(points[index - 1]) && falls_short_of(points[index - 2])
                   : (exceeds(points[index + 1]) && point.time > points[index - 1].time * kSpike) ||
                         (falls_short_of(points[index - 1]) &&
                          point.time * kSpike < points[index + 1].time);
}

Points without_spikes(const Points& points) {
  Points kept;
  for (std::size_t index = 0; index < points.size(); ++index) {
    if (points[index].confirmed || !is_spike(points, index)) {
      kept.push_back(points[index]);
    }
  }
  return kept.size() * 2 > points.size() ? kept : points;
}

// Empty unless those far off `line` are few and lone, and the others lie on a line.
std::optional<Points> those_near(const Line& line, CostModel& model, const Points& points) {
  Points kept;
  bool are_lone = true;
  bool previous_is_off = false;
  for (const SizePoint& point : points) {
    const bool is_end =
        &point == &points.back() || (&point == points.data() && point.time <= points[1].time);
    const double error = std::abs(std::log(point.time / line.at(bytes_of(point))));
    const bool is_off = !point.confirmed && error > (is_end ? kEndOutlier : kInnerOutlier);
    are_lone = are_lone && !(is_off && previous_is_off);
    previous_is_off = is_off;
    if (!is_off) {
      kept.push_back(point);
    }
  }
  const bool are_few = (points.size() - kept.size()) * kPointsForEachOutlier <= points.size();
  return are_lone && are_few && !bends(model, model.fit(kept), kept) ? std::optional(kept)
                                                                     : std::nullopt;
}

Points without_outliers(CostModel& model, const Points& points) {
  if (points.size() < kPointsForEachOutlier || std::ranges::all_of(points, &SizePoint::confirmed)) {
    return points;
  }
  std::vector<Observation> seen;
  for (const SizePoint& point : points) {
    seen.push_back({bytes_of(point), point.time});
  }
  // The largest size can outweigh all others on the slope, so a line without it is tried too.
  for (const std::size_t count : {seen.size(), seen.size() - 1}) {
    if (auto kept = those_near(fit_line(std::span(seen).first(count)), model, points)) {
      return *std::move(kept);
    }
  }
  return without_spikes(points);
}

// A correction is flat past its last point, where the fitted rate would take over. If the last two
// sizes clearly show another rate, one more point carries that on.
void carry_on(Curve& correction, const SizePoint& before, const SizePoint& last) {
  const auto [size, residual] = *correction.rbegin();
  const Duration rise = residual - std::next(correction.rbegin())->second;
  const Duration noise = last.time * last.noise + before.time * before.noise;
  const Duration far =
      residual + rise * static_cast<double>(kReach - 1) * (last.size / (last.size - before.size));
  if (last.time > before.time * kSpike && std::chrono::abs(rise) > noise * kIntervalDeviations &&
      std::chrono::abs(far) < std::chrono::hours(1) && size < kReach * kReach * kReach) {
    correction[size * kReach] = far;
  }
}

Curve correction_of(CostModel& model, const Line& costs, const Points& points) {
  std::vector<double> noises;
  std::ranges::transform(points, std::back_inserter(noises), &SizePoint::noise);
  const double usual_noise = median_share(noises);
  Curve correction;
  Points corrected;
  for (const SizePoint& point : points) {
    const Duration residual = point.time - model.time(costs, point.size);
    const bool says_nothing =
        point.noise > usual_noise * kUnusualNoise &&
        std::chrono::abs(residual) < point.time * point.noise * kBendDeviations;
    if (const auto key = model.correction_key(point.size); key && !says_nothing) {
      correction[*key] = residual;
      corrected.push_back(point);
    }
  }
  if (corrected.size() < 2) {
    return {};
  }
  if (corrected.back().size == points.back().size) {
    carry_on(correction, corrected.end()[-2], corrected.back());
  }
  if (model.init_makes_a_request()) {
    correction[0] = {};
  }
  return correction;
}

// Those of weighted least squares on a straight line, widened if the points scatter more than
// their noise allows.
Line margins_of(CostModel& model, const Line& costs, const Points& points) {
  double weights = 0;
  double sum = 0;
  double squares = 0;
  for (const SizePoint& point : points) {
    const double weight = std::pow(point.time.count() * point.noise, -2);
    weights += weight;
    sum += weight * bytes_of(point);
    squares += weight * bytes_of(point) * bytes_of(point);
  }
  if (points.size() == 1) {
    return {Duration(kIntervalDeviations / std::sqrt(weights))};
  }
  const double scale = std::max(1.0, model.misfit(costs, points) / freedom_of(points)) /
                       (weights * squares - sum * sum);
  return {Duration(kIntervalDeviations * std::sqrt(scale * squares)),
          Duration(kIntervalDeviations * std::sqrt(scale * weights))};
}

SweepFit fit_points(CostModel& model, const Points& all) {
  const Points points = without_outliers(model, all);
  SweepFit fit{.costs = model.fit(points), .trips = model.trips()};
  fit.margins = margins_of(model, fit.costs, points);
  if (bends(model, fit.costs, points)) {
    fit.correction = correction_of(model, fit.costs, points);
  }
  for (const SizePoint& point : all) {
    if (std::ranges::count(points, point.size, &SizePoint::size) == 0) {
      fit.outliers.push_back(point.size);
    } else {
      const Duration added =
          model.time(fit.costs, point.size, fit.correction) - model.time(fit.costs, point.size);
      fit.bend = std::max(fit.bend, std::abs(added / point.time));
    }
  }
  return fit;
}

// One inner size at a time; in a long table, several that lie far apart.
std::map<ByteCount, double> hold_out(CostModel& model, const Points& points) {
  std::map<ByteCount, double> errors;
  for (std::size_t fold = 1; fold <= kMostFolds && fold + 1 < points.size(); ++fold) {
    Points seen;
    Points unseen;
    for (std::size_t index = 0; index < points.size(); ++index) {
      const bool is_inner = index > 0 && index + 1 < points.size();
      (is_inner && index % kMostFolds == fold % kMostFolds ? unseen : seen)
          .push_back(points[index]);
    }
    const SweepFit fit = fit_points(model, seen);
    for (const SizePoint& point : unseen) {
      errors[point.size] = model.time(fit.costs, point.size, fit.correction) / point.time - 1;
    }
  }
  return errors;
}

}  // namespace

SweepFit fit_sweep(const Profile& hardware, const SizeSweep& sweep, bool on_host) {
  CostModel model(hardware, sweep, on_host);
  SweepFit fit = fit_points(model, sweep.points);
  fit.sweep = sweep;
  fit.held_out = hold_out(model, sweep.points);
  if (on_host) {
    fit.engine.reset();
  }
  return fit;
}

}  // namespace p11emu::clients
