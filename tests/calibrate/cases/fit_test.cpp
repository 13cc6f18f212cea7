#include <gmock/gmock.h>

#include <cmath>

#include "clients/calibrate/output/profile_text.h"
#include "clients/measure/statistics/summary.h"
#include "tests/calibrate/support/published.h"
#include "tests/calibrate/support/twins.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

using clients::fit_table;
using clients::median_of;
using clients::SweepFit;
using Table = std::vector<std::pair<std::uint64_t, double>>;

double line(std::uint64_t bytes) { return 50e-6 + 20e-9 * static_cast<double>(bytes); }

Table table_of(const std::function<double(std::uint64_t)>& seconds) {
  Table table;
  for (std::uint64_t bytes = 16; bytes <= 16384; bytes *= 2) {
    table.emplace_back(bytes, seconds(bytes));
  }
  return table;
}

SweepFit fit_of(const Table& table) { return fit_table({sweep_of("sha256", table)}).sweeps[0]; }

Profile written(const std::vector<clients::SizeSweep>& sweeps) {
  return profile_from(profile_text(fit_table(sweeps), {}));
}

TEST(Fit, NoiseMakesNoCorrectionAndTheIntervalsHoldTheTruth) {
  std::mt19937 random(1);
  std::normal_distribution noise(1.0, 0.01);
  int corrected = 0;
  int covered = 0;
  for (int round = 0; round < 100; ++round) {
    const SweepFit fit = fit_of(table_of([&](auto bytes) { return line(bytes) * noise(random); }));
    corrected += fit.correction.curve.empty() ? 0 : 1;
    covered += std::abs(fit.costs.fixed.count() - 50e3) < fit.margins.fixed.count() ? 1 : 0;
    covered += std::abs(fit.costs.per_unit.count() - 20) < fit.margins.per_unit.count() ? 1 : 0;
    EXPECT_LT(fit.margins.fixed.count(), 1e3);
  }
  EXPECT_LE(corrected, 2);
  EXPECT_GE(covered, 180);
}

TEST(Fit, OneOutlierAnywhereBendsNothing) {
  for (const double factor : {0.3, 2.0, 50.0}) {
    for (std::size_t index = 0; index < table_of(line).size(); ++index) {
      Table table = table_of(line);
      table[index].second *= factor;
      const SweepFit fit = fit_of(table);
      EXPECT_EQ(fit.outliers, std::vector{ByteCount(table[index].first)}) << factor;
      EXPECT_TRUE(fit.correction.curve.empty());
      EXPECT_NEAR(fit.costs.fixed.count(), 50e3, 1);
      EXPECT_NEAR(fit.costs.per_unit.count(), 20, 0.001);
    }
  }
}

TEST(Fit, ASpikeOnACurveTakesNoNeighbourWithIt) {
  EXPECT_EQ(fit_of({{16, 1e-4},
                    {64, 1e-4},
                    {256, 1e-4},
                    {1024, 13e-5},
                    {4096, 23e-4},
                    {16384, 8e-4},
                    {65536, 4e-3}})
                .outliers,
            std::vector{4096_B});
  EXPECT_EQ(fit_of({{16, 1e-3},
                    {64, 102e-6},
                    {256, 108e-6},
                    {1024, 132e-5},
                    {4096, 228e-6},
                    {16384, 612e-6}})
                .outliers,
            (std::vector{16_B, 1024_B}));
}

TEST(Fit, TheOnlyRiseIsNoOutlierAndGoesOn) {
  const Profile profile = written(
      {sweep_of("sha256", {{16, 1e-3}, {64, 1e-3}, {256, 1e-3}, {1024, 1e-3}, {4096, 4e-3}})});
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 4096)), 4e-3, 1e-6);
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 65536)), 64e-3, 1e-4);
}

TEST(Fit, TheSlopeAfterAJumpGoesOn) {
  const Profile profile = written({sweep_of(
      "sha256",
      {{16, 1e-6}, {64, 3e-6}, {256, 11e-6}, {1024, 110e-6}, {4096, 140e-6}, {16384, 260e-6}})});
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 32768)), 420e-6, 1e-6);
}

TEST(Fit, RepeatsTellABadSampleFromARealBump) {
  Table table;
  for (int repeat = 0; repeat < 3; ++repeat) {
    std::ranges::copy(table_of([&](auto bytes) {
                        return line(bytes) * (bytes == 256 ? 1.5 : 1) *
                               (bytes == 4096 && repeat == 0 ? 9 : 1);
                      }),
                      std::back_inserter(table));
  }
  const Profile profile = written({sweep_of("sha256", table)});
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 256)) / line(256), 1.5, 1e-4);
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 4096)) / line(4096), 1, 1e-4);
}

TEST(Fit, ABendIsKeptAndItsLastSlopeGoesOn) {
  const auto bent = [](std::uint64_t bytes) {
    return line(bytes) + 30e-9 * static_cast<double>(std::min<std::uint64_t>(bytes, 1024));
  };
  const Profile profile = written({sweep_of("sha256", table_of(bent))});
  for (const std::uint64_t bytes : {16, 700, 1024, 3000, 1'000'000}) {
    EXPECT_NEAR(to_seconds(time_of(profile, "sha256", bytes)) / bent(bytes), 1, 1e-3) << bytes;
  }
}

TEST(Fit, OneOddSizeNearTheEndDoesNotTiltLargerOnes) {
  for (const std::uint64_t odd : {8192, 16384}) {
    for (const double factor : {0.8, 0.9, 1.1, 1.2, 1.35}) {
      const Profile profile = written({sweep_of("sha256", table_of([&](auto bytes) {
                                                  return line(bytes) * (bytes == odd ? factor : 1);
                                                }))});
      EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 1'000'000)) / line(1'000'000), 1, 0.01)
          << odd << " " << factor;
    }
  }
}

TEST(Fit, ScatterIsKeptOnlyAtItsOwnSizes) {
  double sign = 1;
  const Table table = table_of([&](auto bytes) { return line(bytes) * (1 + 0.03 * (sign *= -1)); });
  EXPECT_TRUE(fit_of(table).correction.is_scatter);
  const Profile profile = written({sweep_of("sha256", table)});
  for (const auto& [bytes, seconds] : table) {
    EXPECT_NEAR(to_seconds(time_of(profile, "sha256", bytes)) / seconds, 1, 1e-4);
    const std::uint64_t near = bytes * 4 / 5;
    if (bytes > 16) {
      EXPECT_NEAR(to_seconds(time_of(profile, "sha256", near)) / line(near), 1, 0.015) << near;
    }
  }
}

TEST(Fit, ScatterSeldomMakesItWorseThanAStraightLine) {
  EXPECT_LE(share_worse_than_a_line(100, 0.03), 0.04);
}

TEST(Fit, NoCostIsNegative) {
  EXPECT_EQ(fit_of({{16, 3e-3}, {256, 2e-3}, {4096, 1e-3}}).costs.per_unit.count(), 0);
  EXPECT_EQ(fit_of({{1000, 1e-3}, {2000, 3e-3}, {4000, 7e-3}}).costs.fixed.count(), 0);
}

TEST(Fit, AnAlgorithmInheritsNothingFromAnotherMeasuredOne) {
  const Table steps = table_of([](auto bytes) { return line(bytes) * (bytes > 200 ? 3 : 2); });
  const Profile profile =
      written({sweep_of("sha256", steps), sweep_of("hmac-sha256", {{64, 1e-5}})});
  EXPECT_NEAR(to_seconds(time_of(profile, "hmac-sha256", 512)), 1e-5, 1e-9);
  EXPECT_NEAR(to_seconds(time_of(profile, "sha256", 512)), 3 * line(512), 1e-8);
}

TEST(Fit, ALongTableIsPooled) {
  Table table;
  for (std::uint64_t bytes = 1; bytes <= 3000; ++bytes) {
    table.emplace_back(bytes * 8, line(bytes * 8));
  }
  const SweepFit fit = fit_of(table);
  EXPECT_LE(fit.sweep.points.size(), 96);
  EXPECT_NEAR(fit.costs.fixed.count(), 50e3, 1);
  EXPECT_TRUE(fit.correction.curve.empty());
}

TEST(Fit, PredictsHeldOutSizesOfPublishedSweeps) {
  std::vector<double> all;
  for (const auto& [profile, sweep] : published_sweeps()) {
    const std::vector<double> errors = held_out_errors(sweep);
    EXPECT_LE(median_of(errors), median_of(held_out_errors_of_line(sweep)) + 0.01)
        << profile << " " << sweep.name();
    all.insert(all.end(), errors.begin(), errors.end());
  }
  EXPECT_LE(median_of(all), 0.03);
}

}  // namespace
}  // namespace p11emu::test
