// The parts that must see through the host's noise.
#include <gtest/gtest.h>

#include <random>

#include "clients/calibrate/fitting/device_fit.h"
#include "clients/calibrate/fitting/load_fit.h"
#include "clients/calibrate/fitting/staircase.h"
#include "emulator/breakdown.h"
#include "tests/calibrate/support/twins.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

Algorithm sha256() { return Algorithm("sha256"); }

TEST(SteadyThroughput, LeavesOutTheStartAndEndOfAShortRun) {
  const Profile profile =
      profile_from("device.setup = '1ms'\nbus.round_trip = '3ms'\nengines.main = 3");
  const auto run = run_callers(profile, single_part_calls(sha256(), 16_B), 24, 24ms);
  EXPECT_NEAR(steady_throughput(run, 4ms), 3000, 15);
}

TEST(SteadyThroughput, CountsTheWholeRunIfACallerStarves) {
  const Instant start;
  EXPECT_DOUBLE_EQ(
      clients::steady_throughput({start, {{start + 1s, start + 2s, start + 3s}, {start + 4s}}}, 1s),
      1);
}

TEST(SteadyThroughput, IsNotRaisedByFirstReturnsThatCameLate) {
  auto run =
      run_callers(profile_from("device.setup = '1ms'"), single_part_calls(sha256(), 16_B), 4);
  for (std::vector<Instant>& returns : run.returns) {
    returns[0] = returns[1] - 1us;
  }
  EXPECT_NEAR(steady_throughput(run, 1ms), 1000, 11);
}

TEST(Sharing, IsNotBentByOneLoadThatWasDisturbedUnnoticed) {
  const Profile profile = profile_from(
      "device.setup = '200us'\ndriver.request = '80us'\nengines.main = 4\n"
      "algorithms.sha256.throughput = '10MB/s'");
  std::vector<clients::LoadTiming> loads;
  for (const std::uint64_t bytes : {16, 2048, 4096, 16384, 65536}) {
    loads.push_back({sha256(), 0, ByteCount(bytes), time_of(profile, "sha256", bytes), 64,
                     peak_of(profile, "sha256", bytes)});
  }
  for (const auto& [index, factor] : {std::pair(0, 0.8), {3, 1.1}}) {
    std::vector<clients::LoadTiming> disturbed = loads;
    disturbed[index].per_second *= factor;
    const clients::Sharing sharing = fit_sharing(Profile(), disturbed, {}, 280us);
    EXPECT_EQ(sharing.engines, 4) << factor;
    EXPECT_NEAR(sharing.round_trip.count(), 80e3, 2e3) << factor;
  }
}

// Half of the samples are late, by several times a burst.
clients::StaircaseTimings noisy_edges(const Profile& profile, std::mt19937& random) {
  const auto timed = [&](std::uint64_t bytes) {
    std::vector<Duration> samples(50, time_of(profile, "sha256", bytes));
    for (Duration& sample : samples) {
      sample += (random() % 2 == 0 ? 400ns : 15us) * std::uniform_real_distribution()(random);
    }
    return clients::estimate_quantile(samples, clients::kQuickShare);
  };
  clients::StaircaseTimings timings{sha256(), 1_B};
  for (std::uint64_t bytes = 32; bytes <= 8192; bytes *= 2) {
    timings.edges[ByteCount(bytes)] = {timed(bytes), timed(bytes + 1)};
  }
  return timings;
}

TEST(Staircase, ShowsThroughNoiseThatIsHigherThanItsSteps) {
  const std::string device =
      "device.setup = '300us'\nalgorithms.sha256.throughput = '4MB/s'\nbus.bandwidth = '20MB/s'\n";
  const Profile plain = profile_from(device);
  const Profile stepped =
      profile_from(device + "bus.fifo_depth = '256B'\nbus.burst_overhead = '2us'");
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    Profile found;
    fit_staircase(found, noisy_edges(plain, random), 300us);
    EXPECT_FALSE(found.bus.fifo_depth);

    const clients::StaircaseTimings timings = noisy_edges(stepped, random);
    fit_staircase(found, timings, 300us);
    EXPECT_EQ(found.bus.fifo_depth, 256_B);
    EXPECT_NEAR(found.bus.burst_overhead.count(), 2000, 300);
    EXPECT_NEAR(clients::bus_in_pipeline(found, std::array{sweep_of(timings)}).per_second, 20e6,
                1e6);
  }
}

TEST(Staircase, StepsThatLongerInputDoesNotShowAreNoise) {
  clients::SizeSweep sweep{"sha256"};
  for (const std::uint64_t bytes : {16, 1024, 65536, 16 << 20}) {
    sweep.points.push_back({ByteCount(bytes), Duration(5000.0 + static_cast<double>(bytes)), 0.01});
  }
  clients::ModuleTimings seen{.staircase = clients::StaircaseTimings{"sha256", 1_B}};
  for (const auto& [size, time] : {std::pair(32_B, 5000), {64_B, 9000}, {128_B, 13000}}) {
    seen.staircase->edges[size] = {{Duration(time)}, {Duration(time + 4000)}};
  }
  const clients::DeviceFit fit = clients::fit_module({sweep}, seen);
  EXPECT_EQ(fit.hardware.driver.max_request, std::nullopt);
  EXPECT_NEAR(fit.sweeps.at(0).costs.per_unit.count(), 1, 0.01);
}

TEST(CostModel, PricesManyRequestsAsTheEmulatorDoes) {
  const Profile device = profile_from("extends = 'pci-3des'\ndriver.max_request = '192B'");
  for (const Algorithm algorithm : {Algorithm("chacha20"), Algorithm("random")}) {
    Profile priced = device;
    priced.algorithms[algorithm.index()] = {.throughput = {1e7}};
    clients::CostModel model(device, {algorithm}, /*on_host=*/false);
    for (const std::uint64_t bytes : {768, 769, 1920, 100'001}) {
      EXPECT_NEAR(model.time({device.device.setup, Duration(100)}, ByteCount(bytes)) /
                      break_down(priced, single_part_calls(algorithm, ByteCount(bytes))).total(),
                  1, 1e-9)
          << algorithm.name() << " " << bytes;
    }
  }
}

}  // namespace
}  // namespace p11emu::test
