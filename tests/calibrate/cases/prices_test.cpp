// Each price beyond those of bytes, recovered from outside on the virtual clock.
#include <gmock/gmock.h>

#include "clients/calibrate/output/profile_text.h"
#include "clients/measure/steps/modelled_calls.h"
#include "emulator/breakdown.h"
#include "tests/calibrate/support/twins.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;
using clients::Action;
using clients::Step;
using clients::step_of;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// What the profile's text rounds away.
constexpr double kRounding = 1e-3;

const std::string kNetworkDevice = R"(bus.round_trip = "400us"
  device.setup = "100us"
  engines.main = 2
  algorithms.digest.throughput = "50MB/s"
  algorithms.cipher.throughput = "20MB/s"
)";

Duration time_for(const Profile& profile, const Step& step, bool with_token_key = false) {
  std::vector<Call> calls = timed_calls_of(step);
  for (Call& call : calls) {
    call.operation.token_key = with_token_key;
  }
  return break_down(profile, calls).total();
}

void expect_same_time(const VirtualCalibration& run, const Step& step, bool with_token_key = false,
                      double tolerance = kRounding) {
  EXPECT_FALSE(run.twin[step.algorithm].is_unpriced()) << step.name();
  EXPECT_NEAR(
      time_for(run.twin, step, with_token_key) / time_for(run.original, step, with_token_key), 1,
      tolerance)
      << step.name() << " " << step.key_bits;
}

void expect_same_time(const VirtualCalibration& run, const Call& call) {
  EXPECT_NEAR(
      break_down(run.twin, {&call, 1}).total() / break_down(run.original, {&call, 1}).total(), 1,
      kRounding)
      << function_name(call.function);
}

void add_signing_key(const Client& client, const char* label, const char* curve) {
  client.generate_pair(
      mechanism(CKM_EC_KEY_PAIR_GEN),
      {{CKA_TOKEN, true}, {CKA_LABEL, label}, {CKA_VERIFY, true}, {CKA_EC_PARAMS, from_hex(curve)}},
      {{CKA_TOKEN, true}, {CKA_LABEL, label}, {CKA_SIGN, true}});
}

void add_three_keys(const Client& client) {
  add_signing_key(client, "small", "06082a8648ce3d030107");
  add_signing_key(client, "middle", "06052b81040022");
  add_signing_key(client, "it's large", "06052b81040023");
}

TEST(Prices, OfExchangesEddsaAndMakingKeys) {
  const VirtualCalibration run(kNetworkDevice + R"(
    algorithms.ecdh.per_op = { 256 = "2ms", 384 = "5ms", 521 = "7ms" }
    algorithms.ec-keygen.per_op = { 256 = "3ms", 384 = "4ms" }
    algorithms.ec-edwards-keygen.per_op = { 256 = "11ms" }
    algorithms.eddsa-sign = { per_op = "1ms", throughput = "1MB/s" }
    algorithms.eddsa-verify.per_op = "1.7ms"
    algorithms.rsa-keygen.per_op = { 2048 = "2s" }
    algorithms.secret-keygen.per_op = "900us"
    algorithms.hkdf.per_op = "350us")",
                               "sha256,ecdh,ec-keygen,ec-edwards-keygen,eddsa-sign,eddsa-verify,"
                               "rsa-keygen,secret-keygen,hkdf",
                               10s);
  SCOPED_TRACE(run.text);
  for (const Step& step :
       {step_of("ecdh", {}), step_of("ecdh", {}, 384), step_of("ecdh", {}, 521),
        step_of("ec-keygen", {}), step_of("ec-keygen", {}, 521), step_of("ec-edwards-keygen", {}),
        step_of("eddsa-sign", 700_B), step_of("eddsa-verify", 32_B), step_of("rsa-keygen", {}),
        step_of("secret-keygen", {}), step_of("hkdf", {})}) {
    expect_same_time(run, step);
  }
  EXPECT_TRUE(run.twin["ec-montgomery-keygen"].is_unpriced());
  EXPECT_TRUE(run.twin["dh"].is_unpriced());
  EXPECT_EQ(run.objects_left, 0);
}

TEST(Prices, OfWrappingAndUnwrapping) {
  const VirtualCalibration run(kNetworkDevice + R"(algorithms.aes-wrap.per_op = "700us"
    calls.C_UnwrapKey = "3ms")",
                               "sha256,aes-256-wrap,aes-128-wrap", 5s);
  SCOPED_TRACE(run.text);
  for (const Algorithm algorithm : {Algorithm("aes-256-wrap"), Algorithm("aes-128-wrap")}) {
    expect_same_time(run, step_of(Action::kWrap, algorithm, {}));
    expect_same_time(run, step_of(Action::kUnwrap, algorithm, {}));
  }
  EXPECT_TRUE(run.twin["aes-192-wrap"].is_unpriced());
}

TEST(Prices, OfLoggingInAndOfSessions) {
  const VirtualCalibration run(kNetworkDevice + R"([calls]
    C_Login = "80ms"
    C_Logout = "3ms"
    C_OpenSession = "2ms"
    C_CloseSession = { host = "300us" })",
                               "sha256", 5s);
  SCOPED_TRACE(run.text);
  using enum Function;
  for (const Function function : {C_Login, C_Logout, C_OpenSession, C_CloseSession}) {
    expect_same_time(run, {.function = function});
  }
}

const std::string kDeviceWithSlowStore = kNetworkDevice + R"(
  algorithms.ecdsa-sign = { per_op = "1ms", token_key = "4ms" }
  algorithms.aes-128-cbc.token_key = "250us"
  algorithms.secret-keygen = { per_op = "1ms", token_key = "30ms" }
  [calls]
  C_CreateObject = { per_op = "1ms", token_object = "20ms" }
  C_DestroyObject = { per_op = "500us", token_object = "9ms" }
  C_FindObjectsInit = { per_op = "2ms", per_object = "10us", per_token_object = "150us" }
)";

Call search_among(std::uint32_t in_sessions, std::uint32_t on_token) {
  return {.function = Function::C_FindObjectsInit,
          .visible_objects = ObjectCounts{in_sessions, on_token}};
}

TEST(Prices, OfTokenObjectsWhereThoseAreAllowed) {
  const VirtualCalibration run(kDeviceWithSlowStore, "sha256,aes-128-cbc,ecdsa-sign,secret-keygen",
                               20s, Host::kIdeal, {.may_store = true, .fill = add_three_keys});
  SCOPED_TRACE(run.text);
  for (const bool on_token : {false, true}) {
    expect_same_time(run, step_of("ecdsa-sign", 32_B), on_token);
    expect_same_time(run, step_of("aes-128-cbc", 160_B), on_token);
    expect_same_time(run, step_of("secret-keygen", {}), on_token);
    expect_same_time(run, {.function = Function::C_CreateObject, .token_object = on_token});
    expect_same_time(run, {.function = Function::C_DestroyObject, .token_object = on_token});
  }
  expect_same_time(run, search_among(0, 0));
  expect_same_time(run, search_among(1000, 0));
  expect_same_time(run, search_among(0, 1000));
  EXPECT_EQ(run.objects_left, 6);
}

TEST(Prices, OfTokenObjectsAreUnknownByDefault) {
  // Storing anything would end the calibration.
  const VirtualCalibration run(kDeviceWithSlowStore + R"([rules.no-storing]
    when = { call = ["C_CreateObject", "C_Generate*"], CKA_TOKEN = true }
    refuse = "CKR_GENERAL_ERROR")",
                               "sha256,ecdsa-sign,secret-keygen", 10s);
  SCOPED_TRACE(run.text);
  EXPECT_THAT(run.text, Not(HasSubstr("CKR_GENERAL_ERROR")));
  EXPECT_THAT(run.text, HasSubstr("No token key was timed"));
  EXPECT_EQ(run.twin["ecdsa-sign"].token_key, std::nullopt);
  EXPECT_EQ(run.twin.calls.at(Function::C_CreateObject).token_object, std::nullopt);
  EXPECT_EQ(run.twin.calls.at(Function::C_FindObjectsInit).per_token_object, std::nullopt);
  expect_same_time(run, search_among(1000, 0));
}

TEST(Prices, ComeFromEachNamedKeyAndFromNoOther) {
  const VirtualCalibration run(
      kDeviceWithSlowStore, "sha256,ecdsa-sign", 10s, Host::kIdeal,
      {.fill = add_three_keys, .named_keys = {"pkcs11:object=small", "pkcs11:object=middle"}});
  SCOPED_TRACE(run.text);
  for (const bool on_token : {false, true}) {
    expect_same_time(run, step_of("ecdsa-sign", 32_B), on_token);
    expect_same_time(run, step_of("ecdsa-sign", 32_B, 384), on_token);
  }
  EXPECT_FALSE(run.twin["ecdsa-sign"].per_op.contains(521));
  EXPECT_THAT(run.found.useful_keys, testing::ElementsAre("pkcs11:object=it%27s%20large"));
  EXPECT_THAT(run.found.samples.notes, Contains(HasSubstr("too: ecdsa-sign with P-521.")));
}

TEST(Prices, KeepALongTail) {
  const VirtualCalibration run(kNetworkDevice + R"(
    algorithms.secret-keygen = { per_op = "1ms", spread = { 0 = 0.9, 50 = 1, 90 = 1.3, 97 = 5, 100 = 6 } }
    algorithms.hkdf.per_op = "1ms")",
                               "sha256,secret-keygen,hkdf", 30s);
  SCOPED_TRACE(run.text);
  expect_same_time(run, step_of("secret-keygen", {}), /*with_token_key=*/false, 0.02);
  for (const double percentile : {10, 50, 75, 99}) {
    EXPECT_NEAR(factor_at(run.twin["secret-keygen"].spread, percentile) /
                    factor_at(run.original["secret-keygen"].spread, percentile),
                1, 0.12)
        << percentile;
  }
  EXPECT_TRUE(run.twin["hkdf"].spread.empty());
}

double mixed_rate(const Profile& profile, const std::vector<Step>& steps) {
  return steady_throughput(run_callers(profile, clients::all_calls_of(steps), 4), {});
}

// Each kind of work alone looks like a different number of engines.
TEST(Prices, KeepTheThroughputOfMixedWorkUnderOneLock) {
  const VirtualCalibration run(R"(device.setup = "50us"
    [algorithms]
    sha256.throughput = "20MB/s"
    ecdsa-sign = { per_op = "1ms", overlap = 0.5 }
    ecdh = { per_op = "2ms", overlap = 0.25 }
    secret-keygen.per_op = "500us")",
                               "sha256,ecdsa-sign,ecdh,secret-keygen", 10s);
  SCOPED_TRACE(run.text);
  const Step sign = step_of("ecdsa-sign", 32_B);
  const Step agree = step_of("ecdh", {});
  const Step hash = step_of("sha256", 7000_B);
  for (const std::vector<Step>& mix :
       {std::vector{sign}, {agree}, {sign, sign, sign, hash}, {agree, hash, hash, hash}}) {
    EXPECT_NEAR(mixed_rate(run.twin, mix) / mixed_rate(run.original, mix), 1, 0.04) << mix.size();
  }
  expect_same_time(run, sign);
  expect_same_time(run, agree);
}

TEST(Prices, KeepThatCallersGetThroughLessThanOne) {
  const VirtualCalibration run(R"(device.setup = "50us"
    algorithms.ecdsa-sign = { per_op = "950us", overlap = -0.25 }
    algorithms.ecdh = { per_op = "1950us", overlap = -0.25 })",
                               "ecdsa-sign,ecdh", 10s);
  SCOPED_TRACE(run.text);
  const Step sign = step_of("ecdsa-sign", 32_B);
  EXPECT_NEAR(mixed_rate(run.original, {sign}), 800, 5);
  EXPECT_NEAR(mixed_rate(run.twin, {sign}), 800, 20);
  expect_same_time(run, sign);
}

TEST(Prices, KeepARoundTripThoughTheMixWasDisturbed) {
  VirtualCalibration run(R"(device.setup = "240us"
    bus.round_trip = "230us"
    [algorithms]
    sha256.throughput = "17MB/s"
    aes.throughput = "28MB/s")",
                         "sha256,aes-128-cbc,ecdsa-sign", 20s);
  std::optional<clients::CrowdTiming>& mix = run.found.timings.mix;
  ASSERT_TRUE(mix);
  for (double& gain : mix->gains) {
    gain *= 1.07;
  }
  const std::string text = clients::profile_text(
      clients::fit_module(clients::gather_sweeps(run.found.samples.rows), run.found.timings), {});
  EXPECT_LT(likeness_of(profile_from(text), run.original).throughput, 0.05) << text;
  EXPECT_THAT(text, HasSubstr("off the throughput of mixed"));
}

TEST(Prices, LeaveSeparateEnginesSeparate) {
  const VirtualCalibration run(kNetworkDevice + R"(engines.curves = 1
    algorithms.ecdsa-sign = { per_op = "1ms", engine = "curves" })",
                               "sha256,ecdsa-sign", 10s);
  EXPECT_EQ(run.twin.engines.size(), 2) << run.text;
  EXPECT_THAT(run.text, Not(HasSubstr("overlap =")));
}

TEST(Prices, OfADeviceWithOneSecondOperationsAreFewAndTheRestIsNamed) {
  const VirtualCalibration run("device.setup = '1s'", "", 40s);
  SCOPED_TRACE(run.text);
  EXPECT_LE(to_seconds(run.elapsed), 40);
  expect_same_time(run, step_of("ecdsa-sign", 32_B));
  EXPECT_TRUE(run.twin["rsa-keygen"].is_unpriced());
  EXPECT_THAT(run.found.samples.notes,
              Contains(testing::ContainsRegex("Not measured: .*rsa-keygen.*budget")));
}

class ShippedDevice : public testing::TestWithParam<const char*> {};

TEST_P(ShippedDevice, HasATwinWithItsTimes) {
  const VirtualCalibration run(std::string("extends = '") + GetParam() + "'",
                               "sha256,ecdsa-sign,ecdsa-verify,ecdh,ec-keygen,secret-keygen", 38s,
                               Host::kIdeal, {.may_store = true});
  SCOPED_TRACE(run.text);
  EXPECT_LE(to_seconds(run.elapsed), 38);
  expect_same_time(run, step_of("ecdsa-sign", 32_B), /*with_token_key=*/false, 0.03);
  for (const clients::OperationTiming& timing : run.found.timings.operations) {
    Step step = timing.step;
    // A size that was not measured.
    step.bytes = step.uses_key_pair() || step.bytes < 64_B ? step.bytes : step.bytes - 16_B;
    if (!run.original[step.algorithm].is_unpriced() && !run.twin[step.algorithm].guessed) {
      expect_same_time(run, step, /*with_token_key=*/false, 0.03);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ShippedDevice,
                         testing::Values("aws-cloudhsm", "yubihsm2", "gcp-kms", "tpm-slb9670"));

}  // namespace
}  // namespace p11emu::test
