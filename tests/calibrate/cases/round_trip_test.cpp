#include <gmock/gmock.h>

#include "emulator/breakdown.h"
#include "tests/calibrate/support/twins.h"
#include "tests/support/post_quantum.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kBulk = "sha256,aes-128-cbc";

double micros(Duration time) { return time.count() / 1000; }

class RandomProfile : public testing::TestWithParam<int> {};

TEST_P(RandomProfile, HasATwin) {
  std::mt19937 random(GetParam());
  const std::string toml = random_profile(random, 50us);
  const VirtualCalibration run(toml, kBulk, 20s);
  SCOPED_TRACE(toml + run.text);
  const Likeness likeness = likeness_of(run.twin, run.original);
  EXPECT_LT(likeness.times, 0.03);
  EXPECT_LT(likeness.throughput, 0.05);
  EXPECT_EQ(run.twin.device.dual, run.original.device.dual);
  EXPECT_EQ(run.twin.driver.init, run.original.driver.init);
  EXPECT_EQ(run.twin.driver.max_request, run.original.driver.max_request);
  EXPECT_EQ(run.twin.bus.fifo_depth, run.original.bus.fifo_depth);
}

TEST_P(RandomProfile, HasATwinOnASmallBusyHost) {
  const std::string toml = noisy_profile(GetParam());
  const VirtualCalibration run(toml, kBulk, 20s, Host::kTwoBusyCores);
  SCOPED_TRACE(toml + run.text);
  const Likeness likeness = likeness_of(run.twin, run.original);
  EXPECT_LT(likeness.times, 0.03);
  EXPECT_LT(likeness.throughput, 0.05);
  EXPECT_EQ(run.twin.device.dual, run.original.device.dual);
  EXPECT_LE(to_seconds(run.elapsed), 20);
}

INSTANTIATE_TEST_SUITE_P(, RandomProfile, testing::Range(0, 12));

TEST(RoundTrip, TakesNoLimitOfTheHostForTheDevices) {
  const VirtualCalibration run(R"(engines.main = 3
    driver = { call = "9us", request = "80us", init = "request" }
    device.setup = "230us"
    algorithms.default.throughput = "30MB/s")",
                               "sha256,ecdsa-sign", 10s, Host::kTwoBusyCores);
  SCOPED_TRACE(run.text);
  EXPECT_EQ(run.found.timings.loads.at(0).limit, clients::Limit::kHostCores);
  EXPECT_NEAR(micros(run.twin.bus.round_trip), 80, 5);
  EXPECT_NEAR(micros(run.twin.device.setup), 230, 5);
  ASSERT_EQ(run.twin.engines.size(), 1);
  EXPECT_EQ(run.twin.engines[kMainEngine].count, 3);
  EXPECT_THAT(run.text, HasSubstr("limited all public-key loads"));
}

TEST(RoundTrip, RecoversTheTermsOfAPciCard) {
  const VirtualCalibration run("extends = 'pci-3des'", kBulk, 20s);
  SCOPED_TRACE(run.text);
  EXPECT_NEAR(micros(run.twin.driver.call), 1, 0.001);
  EXPECT_NEAR(micros(run.twin.bus.round_trip), 20, 0.3);
  EXPECT_NEAR(micros(run.twin.device.setup), 60, 0.3);
  EXPECT_EQ(run.twin.bus.fifo_depth, 128_B);
  EXPECT_NEAR(micros(run.twin.bus.burst_overhead), 0.24, 0.02);
  EXPECT_NEAR(run.twin.bus.bandwidth.per_second, 132e6, 7e6);
  EXPECT_EQ(run.twin.engines[kMainEngine].count, 1);
  EXPECT_THAT(run.text, Not(HasSubstr("correction")));
}

TEST(RoundTrip, FindsPublicKeyCostsAndTheirOwnEngines) {
  const VirtualCalibration run(
      "extends = 'pci-3des'\nengines.bignum = 4\nalgorithms.rsa-private.engine = 'bignum'",
      "sha256,rsa-private,ecdsa-verify", 6s);
  SCOPED_TRACE(run.text);
  for (const auto& [algorithm, bits] :
       {std::pair("rsa-private", 1024), {"rsa-private", 4096}, {"ecdsa-verify", 384}}) {
    EXPECT_NEAR(time_of(run.twin, algorithm, 32, bits) / time_of(run.original, algorithm, 32, bits),
                1, 0.01)
        << algorithm << bits;
  }
  EXPECT_NEAR(peak_of(run.twin, "rsa-private", 32) / peak_of(run.original, "rsa-private", 32), 1,
              0.01);
}

TEST(RoundTrip, FindsHostHashingManagementCallsAndLimits) {
  const VirtualCalibration run(
      "extends = 'pci-host-hash'\ncalls.C_FindObjects = '2ms'\ndevice.max_sessions = 9", kBulk, 5s);
  SCOPED_TRACE(run.text);
  EXPECT_TRUE(run.twin[Algorithm("sha256")].on_host());
  EXPECT_FALSE(run.twin[Algorithm("aes-128-cbc")].on_host());
  EXPECT_EQ(run.twin.device.max_sessions, 9);
  for (const auto& [function, cost] : run.twin.calls) {
    const bool is_listed = function == Function::C_FindObjects;
    EXPECT_EQ(cost.on_host, !is_listed) << function_name(function);
    const auto original = run.original.calls.find(function);
    const bool has_price = original != run.original.calls.end();
    EXPECT_NEAR(micros(cost.per_op), has_price ? micros(original->second.per_op) : 0, 2)
        << function_name(function);
  }
  EXPECT_TRUE(run.twin.calls.contains(Function::C_FindObjects));
}

TEST(RoundTrip, OnlyWhatWasMeasuredHasAPrice) {
  const VirtualCalibration run("extends = 'pci-3des'", "sha256,aes-128-cbc,hmac-sha1", 5s);
  for (const Algorithm algorithm : Algorithm::all()) {
    const bool was_measured =
        algorithm == "sha256" || algorithm == "aes-128-cbc" || algorithm == "hmac-sha1";
    EXPECT_EQ(run.twin[algorithm].is_unpriced(), !was_measured) << algorithm.name();
  }
  // It costs only its driver's call, which is a price.
  EXPECT_TRUE(run.twin.calls.contains(Function::C_CreateObject));
  EXPECT_FALSE(run.twin.calls.contains(Function::C_CopyObject));
}

TEST(RoundTrip, PricesPostQuantumWorkWithItsRoundsAndItsEngines) {
  SKIP_WITHOUT_POST_QUANTUM();
  const VirtualCalibration run(
      "extends = 'pq-hsm'\nengines.lattice = 2\nalgorithms.post-quantum.engine = 'lattice'",
      "sha256,ml-dsa-65,ml-kem-768", 12s);
  SCOPED_TRACE(run.text);
  const auto ratio_of_means = [&](Algorithm algorithm) {
    const auto calls = single_part_calls(algorithm, 32_B);
    return break_down(run.twin, calls).total() * mean_factor(run.twin[algorithm].spread) /
           break_down(run.original, calls).total();
  };
  for (const Algorithm algorithm :
       clients::Algorithms{"ml-dsa-65-keygen", "ml-dsa-65-verify", "ml-kem-768-keygen",
                           "ml-kem-768-encapsulate", "ml-kem-768-decapsulate"}) {
    EXPECT_NEAR(ratio_of_means(algorithm), 1, 0.01) << algorithm.name();
  }
  // The rounds are drawn from the profile's seed.
  EXPECT_NEAR(ratio_of_means("ml-dsa-65-sign"), 1, 0.2);
  EXPECT_GT(factor_at(run.twin["ml-dsa-65-sign"].spread, 95), 1.5);
  EXPECT_EQ(run.twin.engines.at(run.twin["ml-dsa-65-sign"].engine.value()).count, 2);
  EXPECT_TRUE(run.twin["ml-dsa-44-sign"].is_unpriced());
}

TEST(RoundTrip, KeepsMacsOnTheDeviceThoughTheHostHashes) {
  for (const std::string more : {"", ",hmac-sha256"}) {
    const VirtualCalibration run("extends = 'pci-host-hash'\nalgorithms.hmac.engine = 'main'",
                                 kBulk + more, 5s);
    EXPECT_FALSE(run.twin[Algorithm("hmac-sha1")].on_host()) << run.text;
  }
}

TEST(RoundTrip, MeasuresUpToALimitWhateverItsCode) {
  // In the shorter budget, the sizes leap past the limit.
  for (const Duration budget : {Duration(600ms), Duration(10s)}) {
    const VirtualCalibration run(R"(device.setup = "10ms"
      algorithms.random.throughput = "1MB/s"
      [rules.short-random-bytes]
      when = { call = "C_GenerateRandom", bytes = { above = 1500 } }
      refuse = "CKR_DEVICE_ERROR")",
                                 "random", budget);
    EXPECT_THAT(run.found.samples.notes, testing::Contains(HasSubstr("next size after 1 KiB")));
    EXPECT_NEAR(time_of(run.twin, "random", 700) / time_of(run.original, "random", 700), 1, 0.01);
  }
}

TEST(RoundTrip, TakesNoAlgorithmForMissingThatTheBudgetLeftOut) {
  const VirtualCalibration run("device.setup = '1s'", "sha256,aes-256-cbc,hmac-sha1,rsa-public",
                               2s);
  EXPECT_THAT(run.found.samples.notes,
              testing::Contains(testing::ContainsRegex("Not measured: .*hmac-sha1.*budget")));
  EXPECT_TRUE(run.twin[Algorithm("hmac-sha1")].supported);
  EXPECT_TRUE(run.twin[Algorithm("hmac-sha1")].is_unpriced());
}

TEST(RoundTrip, KeepsAnAlgorithmOnTheHostForAllItsKeySizes) {
  const VirtualCalibration run(R"(device.setup = "2ms"
    algorithms.ecdsa-verify = { engine = "host", per_op = { 256 = "100us", 384 = "1ms" } })",
                               "sha256,ecdsa-verify", 20s);
  SCOPED_TRACE(run.text);
  EXPECT_NEAR(
      time_of(run.twin, "ecdsa-verify", 32, 384) / time_of(run.original, "ecdsa-verify", 32, 384),
      1, 0.01);
}

TEST(RoundTrip, FindsASingleStepDevice) {
  const VirtualCalibration run("extends = 'pci-ipsec'", kBulk, 5s);
  EXPECT_FALSE(run.twin.device.multipart) << run.text;
  EXPECT_LT(likeness_of(run.twin, run.original).times, 0.03) << run.text;
}

TEST(RoundTrip, FindsJitterAndIsNotBentByIt) {
  const VirtualCalibration run("extends = 'pci-3des'\ndevice.jitter = 0.1", kBulk, 10s);
  SCOPED_TRACE(run.text);
  EXPECT_NEAR(run.twin.device.jitter, 0.1, 0.015);
  EXPECT_LT(likeness_of(run.twin, run.original).times, 0.03);
}

}  // namespace
}  // namespace p11emu::test
