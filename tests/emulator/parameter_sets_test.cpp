// What post-quantum work costs. None of it needs a libcrypto that has these algorithms.
#include "common/cryptoki/parameter_sets.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "common/text/text.h"
#include "emulator/breakdown.h"
#include "emulator/config/bad_setting.h"
#include "emulator/device/schedule.h"
#include "emulator/judging/algorithm_refusal.h"
#include "emulator/operation.h"
#include "emulator/steady.h"
#include "emulator/trace/descriptions.h"
#include "emulator/unpriced.h"
#include "tests/emulator/trace/made_trace.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

Breakdown cost_of(const Profile& profile, Algorithm algorithm) {
  return break_down(profile, single_part_calls(algorithm, 32_B));
}

// How many of 50,000 signatures take each time, in microseconds.
std::map<std::int64_t, int> signing_times(const Profile& profile, Algorithm algorithm) {
  const auto schedule = std::make_unique<Schedule>(profile);
  const Stage stage = Plan(profile, single_part_calls(algorithm, 32_B).back()).next();
  std::map<std::int64_t, int> counts;
  Instant now;
  for (int count = 0; count < 50'000; ++count) {
    const Instant start = std::exchange(now, schedule->book(profile, stage, now).end);
    ++counts[std::llround((now - start) / 1us)];
  }
  return counts;
}

std::string refusing_rule(const Profile& profile, Algorithm algorithm) {
  const rules::Rulebook rulebook(profile);
  const rules::Rule* rule =
      refusal_of_algorithm(rulebook, single_part_calls(algorithm, 32_B).back());
  return rule == nullptr ? "" : rule->name;
}

TEST(ParameterSets, EachHasItsOwnNamesFromItsMechanismsAndItsNumber) {
  const std::map<CK_KEY_TYPE, std::pair<CK_MECHANISM_TYPE, CK_MECHANISM_TYPE>> mechanisms = {
      {CKK_ML_KEM, {CKM_ML_KEM_KEY_PAIR_GEN, CKM_ML_KEM}},
      {CKK_ML_DSA, {CKM_ML_DSA_KEY_PAIR_GEN, CKM_HASH_ML_DSA_SHA512}},
      {CKK_SLH_DSA, {CKM_SLH_DSA_KEY_PAIR_GEN, CKM_SLH_DSA}}};
  ASSERT_EQ(parameter_sets().size(), 18);
  for (const ParameterSet& set : parameter_sets()) {
    const auto name_for = [&](CK_MECHANISM_TYPE mechanism, Role role) {
      const Algorithm algorithm =
          sized_for(operation_of(mechanism, role), {.parameter_set = set.number}).algorithm;
      EXPECT_EQ(algorithm.parameter_set(), &set);
      return algorithm.name();
    };
    const auto [generator, user] = mechanisms.at(set.key_type);
    const bool signs = set.key_type != CKK_ML_KEM;
    const std::string start = lower_case(set.name);
    EXPECT_EQ(name_for(generator, Role::kOther), start + "-keygen");
    EXPECT_EQ(name_for(user, signs ? Role::kSign : Role::kDecrypt),
              start + (signs ? "-sign" : "-decapsulate"));
    EXPECT_EQ(name_for(user, signs ? Role::kVerify : Role::kEncrypt),
              start + (signs ? "-verify" : "-encapsulate"));
  }
  EXPECT_EQ(Algorithm("ml-dsa-sign").with_parameter_set(4), Algorithm("ml-dsa-sign"));
}

TEST(ParameterSets, APriceHoldsForItsNameAndNoOtherSet) {
  const Profile profile = profile_from(R"([algorithms]
slh-dsa-sha2-128s-sign.per_op = "900ms"
slh-dsa-sha2-128f.per_op = "40ms"
slh-dsa-verify.per_op = "1ms"
)");
  EXPECT_EQ(cost_of(profile, "slh-dsa-sha2-128s-sign").total(), 900ms);
  EXPECT_EQ(cost_of(profile, "slh-dsa-sha2-128f-verify").total(), 40ms);
  EXPECT_EQ(cost_of(profile, "slh-dsa-sha2-128s-verify").total(), 1ms);
  EXPECT_TRUE(
      UnpricedWork().note(profile, single_part_calls("slh-dsa-shake-128s-sign", 32_B).back()));
}

// The sizes are those of FIPS 203, table 3; FIPS 204, table 2; and FIPS 205, table 2.
TEST(ParameterSets, SignaturesCiphertextsAndPublicKeysCrossTheBus) {
  const Profile profile = profile_from("bus.bandwidth = '1MB/s'");
  const auto bytes = [&](Algorithm algorithm) {
    const Breakdown cost = cost_of(profile, algorithm);
    EXPECT_NEAR(cost.bus / 1us, static_cast<double>((cost.in + cost.out).count()), 1e-6);
    return std::pair(cost.in, cost.out);
  };
  EXPECT_EQ(bytes("ml-dsa-65-sign"), std::pair(32_B, 3309_B));
  EXPECT_EQ(bytes("ml-dsa-87-verify"), std::pair(32_B + 4627_B, 0_B));
  EXPECT_EQ(bytes("ml-dsa-44-keygen"), std::pair(0_B, 1312_B));
  EXPECT_EQ(bytes("slh-dsa-sha2-128s-sign"), std::pair(32_B, 7856_B));
  EXPECT_EQ(bytes("slh-dsa-sha2-128f-sign"), std::pair(32_B, 17088_B));
  EXPECT_EQ(bytes("ml-kem-768-encapsulate"), std::pair(1184_B, 1088_B));
  EXPECT_EQ(bytes("ml-kem-768-decapsulate"), std::pair(1088_B, 0_B));
}

TEST(ParameterSets, EncapsulatingWithACurveMakesAPairToo) {
  const Profile profile =
      profile_from("algorithms = { ecdh.per_op = '1ms', ec-keygen.per_op = '2ms' }");
  const auto time_to = [&](Role role) {
    const std::array calls = {
        Call{.kind = CallKind::kSingle, .operation = operation_of(CKM_ECDH1_DERIVE, role)}};
    return break_down(profile, calls).total();
  };
  EXPECT_EQ(time_to(Role::kEncrypt), 3ms);
  EXPECT_EQ(time_to(Role::kDecrypt), 1ms);
}

// The mean numbers of rounds are those of FIPS 204, table 1. The draws are seeded.
TEST(SigningRounds, AreGeometricAroundThePriceOnTheDeviceAndOnTheHost) {
  for (const auto& [algorithm, mean] :
       {std::pair<Algorithm, double>(Algorithm("ml-dsa-44-sign"), 4.25),
        {Algorithm("ml-dsa-65-sign"), 5.1},
        {Algorithm("ml-dsa-87-sign"), 3.85}}) {
    for (const std::string engine : {"main", "host"}) {
      // A round takes 1 ms, and the rest as long as the mean of all rounds.
      const Profile profile =
          profile_from(fmt::format("device.setup = '7us'\nalgorithms.ml-dsa = {{ per_op = '{}ms', "
                                   "rounds_share = 0.5, engine = '{}' }}",
                                   2 * mean, engine));
      const std::int64_t rest = std::llround(mean * 1000) + (engine == "main" ? 7 : 0);
      double sum = 0;
      for (const auto& [time, count] : signing_times(profile, algorithm)) {
        ASSERT_EQ((time - rest) % 1000, 0);
        const double rounds = static_cast<double>(time - rest) / 1000;
        EXPECT_NEAR(count / 50'000.0, std::pow(1 - 1 / mean, rounds - 1) / mean, 0.008);
        sum += rounds * count;
      }
      EXPECT_NEAR(sum / 50'000, mean, 0.08);
    }
  }
}

TEST(SigningRounds, FollowTheSeedAndLeaveOtherWorkAlone) {
  const std::string price = "algorithms.post-quantum.per_op = '1ms'\n";
  const Profile profile = profile_from(price);
  const auto times = signing_times(profile, "ml-dsa-65-sign");
  EXPECT_EQ(times, signing_times(profile, "ml-dsa-65-sign"));
  EXPECT_NE(times, signing_times(profile_from(price + "device.seed = 2"), "ml-dsa-65-sign"));
  const std::map<std::int64_t, int> constant = {{1000, 50'000}};
  EXPECT_EQ(signing_times(profile, "ml-dsa-65-verify"), constant);
  EXPECT_EQ(signing_times(profile, "slh-dsa-sha2-128f-sign"), constant);
  EXPECT_TRUE(varies(profile));
  EXPECT_EQ(signing_times(steady(profile), "ml-dsa-65-sign"), constant);
  // A measured spread has the rounds in it.
  EXPECT_EQ(signing_times(profile_from(price + "algorithms.ml-dsa-65-sign.spread = { 50 = 1 }"),
                          "ml-dsa-65-sign"),
            constant);
}

TEST(ParameterSets, AProfileIsToldOfKeysThatCannotApply) {
  EXPECT_THAT([] { profile_from("algorithms.ml-dsa-sign.per_op = { 65 = '1ms' }"); },
              testing::ThrowsMessage<BadSetting>(testing::HasSubstr("such as ml-dsa-65-sign")));
  EXPECT_THAT([] { profile_from("algorithms.ecdsa-sign.rounds_share = 0.5"); },
              testing::ThrowsMessage<BadSetting>(testing::HasSubstr("only ML-DSA")));
}

TEST(ParameterSets, ADeviceMayLackSomeOrAll) {
  const Profile profile =
      profile_from("algorithms = { post-quantum.supported = false, ml-dsa-65.supported = true }");
  EXPECT_EQ(refusing_rule(profile, "ml-dsa-65-sign"), "");
  EXPECT_EQ(refusing_rule(profile, "ml-dsa-65-keygen"), "");
  EXPECT_EQ(refusing_rule(profile, "ml-dsa-44-verify"), "parameter-set-not-offered");
  EXPECT_EQ(refusing_rule(profile, "ml-dsa-87-keygen"), "parameter-set-not-offered");
  EXPECT_EQ(refusing_rule(profile, "ml-kem-768-decapsulate"), "mechanism-not-offered");
}

// Software, whether it is the profile's subject or the driver's, is at most without a price.
TEST(ParameterSets, OnlyTheShippedDevicesThatHaveThemComputeThem) {
  std::vector<std::string> found;
  for (const std::string_view name : shipped_profile_names()) {
    const Profile profile = load_profile(name);
    for (const Algorithm algorithm : std::to_array<Algorithm>(
             {"ml-dsa-65-sign", "ml-kem-768-decapsulate", "slh-dsa-sha2-128s-sign"})) {
      const bool is_software = profile[algorithm].on_host() || name.starts_with("cpu-") ||
                               name == "none" || name == "instant";
      if (refusing_rule(profile, algorithm).empty()) {
        EXPECT_EQ(profile[algorithm].is_unpriced(), is_software) << name;
        if (!is_software) {
          found.push_back(fmt::format("{} {}", name, algorithm.name().substr(0, 6)));
        }
      }
    }
  }
  EXPECT_THAT(found, testing::ElementsAre("cortex-m4-token ml-dsa", "cortex-m4-token ml-kem",
                                          "cortex-m4-token slh-ds", "nshield ml-dsa",
                                          "pq-hsm ml-dsa", "pq-hsm ml-kem", "pq-hsm slh-ds"));
}

// Cycles from mupq/pqm4@90bfb63, benchmarks.csv. This guards against slips, and proves no model.
TEST(ParameterSets, TheCortexM4HasThePublishedCycles) {
  const Profile profile = load_profile("cortex-m4-token");
  for (const auto& [algorithm, cycles] :
       {std::pair<Algorithm, double>(Algorithm("ml-kem-768-decapsulate"), 707'827),
        {Algorithm("ml-dsa-65-sign"), 6'193'171},
        {Algorithm("ml-dsa-87-verify"), 4'193'104},
        {Algorithm("slh-dsa-sha2-128s-sign"), 7'657'558'168},
        {Algorithm("slh-dsa-shake-256f-keygen"), 200'110'912}}) {
    EXPECT_NEAR(to_seconds(cost_of(profile, algorithm).per_op) * 64e6 / cycles, 1, 0.001);
  }
}

TEST(ParameterSets, ATraceKeepsThoseOfKeysAndTemplates) {
  const rules::ObjectFacts facts{.object_class = CKO_PRIVATE_KEY,
                                 .key_type = CKK_SLH_DSA,
                                 .parameter_set = CKP_SLH_DSA_SHA2_128F};
  TracedCall call = plain_call(Function::C_Sign, 0);
  call.call.operation = {Role::kSign, "slh-dsa-sha2-128f-sign"};
  call.key = {.handle = 5, .facts = facts};
  // Long enough for two records.
  call.templates = {{std::vector<TracedAttribute>(100), facts}, {}};
  MadeTrace made;
  made.thread({call});
  const TracedCall read = calls_in(made.path()).at(0);
  EXPECT_EQ(read.call.operation, call.call.operation);
  EXPECT_EQ(read.key, call.key);
  EXPECT_EQ(read.templates, call.templates);
}

// The module recorded it, as `bench protocols` made a pair of each set and used it.
TEST(ParameterSets, ThoseOfFormat2StillOpen) {
  std::set<std::string> found;
  for (const TracedCall& traced :
       calls_in(source_path("tests/emulator/trace/format-2-parameter-sets.trace"))) {
    if (traced.completes_operation()) {
      const rules::ObjectFacts& key =
          traced.key.handle != 0 ? traced.key.facts : traced.templates.at(1).facts;
      found.insert(
          fmt::format("{}: {}", traced.call.operation.algorithm.name(), describe_object(key)));
    }
  }
  EXPECT_THAT(found, testing::ElementsAre("ml-kem-768-decapsulate: ML-KEM-768 private key",
                                          "ml-kem-768-encapsulate: ML-KEM-768 public key",
                                          "ml-kem-768-keygen: ML-KEM-768 private key",
                                          "slh-dsa-sha2-128f-keygen: SLH-DSA-SHA2-128f private key",
                                          "slh-dsa-sha2-128f-sign: SLH-DSA-SHA2-128f private key"));
}

}  // namespace
}  // namespace p11emu::test
