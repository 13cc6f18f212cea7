// `--replace`, and post-quantum keys in the commands that measure and size.
#include <fmt/core.h>

#include <array>
#include <map>
#include <set>
#include <utility>

#include "clients/calibrate/timing/module_timer.h"
#include "clients/calibrate/verify/work.h"
#include "clients/measure/steps/prepare.h"
#include "clients/module/connection.h"
#include "clients/traces/replacing/replacement.h"
#include "emulator/breakdown.h"
#include "emulator/trace/descriptions.h"
#include "tests/clients/support/command_test.h"
#include "tests/emulator/trace/made_trace.h"
#include "tests/support/paths.h"
#include "tests/support/post_quantum.h"

namespace p11emu::test {
namespace {

using namespace clients;

class OtherKeys : public CommandTest {
 protected:
  OtherKeys() {
    // Without rounds, so that every time can be worked out by hand.
    sandbox.write("hsm.toml", R"(bus.bandwidth = "1MB/s"
[algorithms]
ecdsa-sign.per_op = { 256 = "1ms", 384 = "3ms" }
ecdh.per_op = "2ms"
ec-keygen.per_op = "4ms"
ml-dsa-65-sign = { per_op = "10ms", rounds_share = 0 }
ml-dsa-65-keygen.per_op = "20ms"
ml-kem-768.per_op = "40ms"
)");
  }

  // Does each step once on the module, after any that its key and its input take.
  std::filesystem::path record(const std::string& name, const std::vector<Step>& steps) {
    if (!std::exchange(has_token_, true)) {
      p11emu("token init --label work --pin 1234 --so-pin 12345678");
    }
    sandbox.set("P11EMU_TRACE", sandbox.path(name));
    {
      Connection connection({.module = module_path(), .pin = "1234"});
      Keys keys = connection.keys({}, NamedKey::kSecret);
      Buffers buffers;
      for (const Step& step : steps) {
        prepare_on_module(step, keys, buffers)();
      }
    }
    sandbox.set("P11EMU_TRACE", "");
    return sandbox.path(name);
  }

  static Step once(Algorithm algorithm, std::uint32_t bits = 0) {
    return step_of(algorithm, kSignedBytes, bits);
  }

  // The last call of each function that uses a pair, with all that rules and prices depend on.
  static std::map<Function, std::string> last_calls(const Recording& recording) {
    std::map<Function, std::string> calls;
    recording.trace->for_each_call([&](const TracedThread& /*thread*/, const TracedCall& traced) {
      const Call& call = traced.call;
      if (call.operation.algorithm.family() == Family::kPublicKey &&
          call.function != Function::C_EncapsulateKey) {
        calls[call.function] = fmt::format(
            "{} of {} bits by {}, {} + {} in, {} out, key: {}, makes: {}",
            call.operation.algorithm.name(), call.operation.key_bits,
            call.operation.mechanism.value_or(0), call.in.size.count(), call.extra_in.count(),
            call.out.size.count(), describe_object(traced.key.facts),
            traced.templates.size() == 2 ? describe_object(traced.templates[1].facts) : "");
      }
    });
    return calls;
  }

  // A host's key is imported, but a post-quantum one generated, so both traces generate one too.
  void expect_as_recorded(const std::string& replacement, const std::vector<Step>& before,
                          const std::vector<Step>& after) {
    SCOPED_TRACE(replacement);
    Recording changed = open_recording(record(replacement + ".old", before));
    replace_keys(changed, std::array{Replacement::parse(replacement)});
    EXPECT_EQ(last_calls(changed), last_calls(open_recording(record(replacement + ".new", after))));
  }

 private:
  bool has_token_ = false;
};

TEST_F(OtherKeys, ReplacedCallsAreThoseThatTheNewKeyMakes) {
  expect_as_recorded("P-256=P-384", {once("ecdsa-verify"), once("ecdh"), once("ec-keygen")},
                     {once("ecdsa-verify", 384), once("ecdh", 384), once("ec-keygen", 384)});
  expect_as_recorded("rsa1024=prime256v1", {once("rsa-public", 1024)}, {once("ecdsa-verify")});
  expect_as_recorded("ECDSA=Ed25519", {once("ecdsa-verify")}, {once("eddsa-verify")});
}

TEST_F(OtherKeys, ReplacedCallsAreThoseThatAPostQuantumKeyMakes) {
  SKIP_WITHOUT_POST_QUANTUM();
  expect_as_recorded("P-256=ML-DSA-65", {once("ecdsa-verify"), once("ec-keygen")},
                     {once("ml-dsa-65-verify")});
  expect_as_recorded("ECDH=ML-KEM-768", {once("ecdh"), once("ec-keygen")},
                     {once("ml-kem-768-decapsulate")});
  expect_as_recorded("ML-DSA-44=SLH-DSA-SHA2-128f", {once("ml-dsa-44-verify")},
                     {once("slh-dsa-sha2-128f-verify")});
}

TEST_F(OtherKeys, PredictChangesOnlyWhatTheNewKeyCanDo) {
  // The last two do their work once more, to see that they can.
  record("trace", {once("ecdsa-sign"), once("ecdh"), once("ec-keygen")});
  const auto micros = [&](const std::string& options) {
    return json("predict --trace trace --profile hsm.toml --advice off " + options)
               .number("/module_seconds") *
           1e6;
  };
  const double old_signature = 1000 + 32 + 64;
  const double old_exchanges = 2 * 2000 + 2 * 4000;
  const double new_signature = 10'000 + 32 + 3309;
  const double new_exchanges = 2 * (40'000 + 1088) + 2 * (40'000 + 1184);
  EXPECT_NEAR(micros(""), old_signature + old_exchanges, 0.1);
  EXPECT_NEAR(micros("--replace P-256=ML-DSA-65"), new_signature + old_exchanges, 0.1);
  EXPECT_NEAR(micros("--replace ecdh=mlkem768"), old_signature + new_exchanges, 0.1);
  EXPECT_NEAR(micros("--replace P-256=ML-DSA-65,P-256=ML-KEM-768"), new_signature + new_exchanges,
              0.1);

  const auto fields = json("predict --trace trace --profile hsm.toml --replace P-256=ML-DSA-65");
  EXPECT_EQ(fields.text("/changes"), "ML-DSA-65 in place of P-256");
  EXPECT_NEAR(fields.number("/baseline/0/before") * 1e6, old_signature + old_exchanges, 0.1);
  const std::string notes =
      p11emu("predict --trace trace --profile hsm.toml --replace P-256=ML-DSA-65 --format json");
  EXPECT_THAT(notes, HasSubstr("ML-DSA-65 takes over 1 operation of signing with P-256"));
  EXPECT_THAT(notes, HasSubstr("C_Sign with CKM_ML_DSA (ML-DSA-65)"));
  EXPECT_THAT(notes, Not(HasSubstr("by chance")));
  EXPECT_THAT(
      p11emu("predict --trace trace --profile pq-hsm --replace P-256=ML-DSA-65 --format json"),
      HasSubstr("by chance"));
  EXPECT_THAT(notes, HasSubstr("for it: 2 operations of key exchange with P-256"));
}

TEST_F(OtherKeys, ADeviceThatLacksTheNewKeyOrItsPriceSaysSo) {
  record("trace", {once("ecdsa-sign")});
  const CommandResult lacking =
      sandbox.run("$P11EMU predict --trace trace --profile usb-token --replace P-256=ML-DSA-65");
  EXPECT_EQ(lacking.status, 1);
  EXPECT_THAT(lacking.out, HasSubstr("mechanism-not-offered"));
  EXPECT_THAT(
      json("predict --trace trace --profile hsm.toml --replace P-256=ML-DSA-87").text("/unpriced"),
      HasSubstr("ml-dsa-87-sign"));
  const std::string size =
      "size --trace trace --profile hsm.toml --rate 1/s --arrivals even --replace P-256=";
  EXPECT_NEAR(json(size + "ML-DSA-65").number("/p99_seconds"), 0.013341, 1e-6);
  expect_error(size + "ML-DSA-87", 1, "does not price ml-dsa-87-sign");
}

TEST_F(OtherKeys, AReplacementThatCannotWorkIsAnError) {
  record("trace", {once("ecdsa-sign")});
  const std::string predict = "predict --trace trace --profile hsm.toml --replace ";
  expect_error(predict + "P-384=ML-DSA-65", 2, "the trace uses only P-256 for signing");
  expect_error(predict + "P-256=ML-KEM-768", 2, "would change nothing");
  expect_error(predict + "ECDSA=ML-DSA-65,P-256=ML-DSA-87", 2,
               "since ML-DSA-65 in place of ECDSA comes first");
  expect_error(predict + "RSA=ML-KEM-768", 2, "ML-KEM-768 cannot do the work of RSA");
  expect_error(predict + "P-256=ML-DSA", 2, "ML-DSA is a family");
  expect_error(predict + "P-256=ML-DSA-66", 2, "found \"ML-DSA-66\"");
  expect_error(predict + "ML-DSA-65", 2, "expected OLD=NEW");
}

TEST_F(OtherKeys, ATraceWithoutKeysIsReplacedByItsAlgorithms) {
  TracedCall signature = plain_call(Function::C_Sign, 0);
  signature.call = single_part_calls("rsa-private", 32_B).back();
  signature.call.function = Function::C_Sign;
  MadeTrace made;
  made.thread({signature});
  Recording recording = open_recording(made.path());
  replace_keys(recording, std::array{Replacement::parse("RSA-2048=ML-DSA-65")});
  EXPECT_THAT(last_calls(recording).at(Function::C_Sign),
              testing::AllOf(HasSubstr("ml-dsa-65-sign"), HasSubstr("3309 out")));
}

// FIPS 204 gives 5.1 rounds on average, so half need at most 4 and 99% at most 22.
TEST_F(OtherKeys, SizeAndExplainShowTheRoundsOfMlDsa) {
  sandbox.write("rounds.toml", "algorithms.ml-dsa-sign = { per_op = '5.1ms', rounds_share = 1 }");
  const auto fields = json(
      "size --profile rounds.toml --algorithm ML-DSA-65 --rate 1/s --arrivals even --workers 2 "
      "--requests "
      "50000");
  EXPECT_EQ(fields.text("/work"), "ml-dsa-65-sign");
  EXPECT_NEAR(fields.number("/mean_seconds"), 0.0051, 0.0001);
  EXPECT_NEAR(fields.number("/p50_seconds"), 0.004, 0.0001);
  EXPECT_NEAR(fields.number("/p99_seconds"), 0.0215, 0.0007);
  EXPECT_THAT(p11emu("explain --profile rounds.toml --algorithm ml-dsa-65-sign --format json"),
              HasSubstr("one round takes 1 ms, and one in a hundred takes 22 ms"));
  expect_error("explain --profile rounds.toml --algorithm ml-dsa-65-sign --key-bits 256", 2,
               "has a parameter set");
}

TEST_F(OtherKeys, TheHybridHandshakeAddsOneEncapsulationAndLongerHashes) {
  const auto seconds = [&](const std::string& workload) {
    return json("size --profile pq-hsm --workers 2 --rate 1/s --arrivals even --workload " +
                workload)
        .number("/mean_seconds");
  };
  const double request = 500e-6 + 100e-6;
  const double encapsulating = request + 570e-6 + (1184 + 1088) / 100e6;
  const double destroying = request + 200e-6;
  const double hashing = 4 * (1184 + 1088) * (1 / 100e6 + 1 / 50e6);
  EXPECT_NEAR(seconds("handshake-hybrid-server") - seconds("handshake-tls13-server"),
              encapsulating + destroying + hashing, 1e-7);
}

TEST_F(OtherKeys, CalibrateReadsPublishedPostQuantumTimes) {
  sandbox.write(
      "times.csv",
      "algorithm,bytes,ms\nML-DSA-65 sign,,7\nML-KEM-768 encaps,,2\nSLH-DSA-SHA2-128s sign,,900\n");
  p11emu("calibrate --from times.csv -o twin.toml");
  const auto seconds = [&](const std::string& algorithm) {
    return json("explain --profile twin.toml --algorithm " + algorithm).text("/seconds");
  };
  EXPECT_EQ(seconds("ml-dsa-65-sign"), "0.007");
  EXPECT_EQ(seconds("ml-kem-768-encapsulate"), "0.002");
  EXPECT_EQ(seconds("slh-dsa-sha2-128s-sign"), "0.9");
  EXPECT_EQ(seconds("slh-dsa-sha2-128f-sign"), "null");
}

TEST_F(OtherKeys, CalibrateReadsTheParameterSetsOfOpensslSpeed) {
  // As OpenSSL 3.6 prints it.
  sandbox.write("speed.txt", R"(
You have chosen to measure elapsed time instead of user CPU time.
                               keygen    encaps    decaps keygens/s  encaps/s  decaps/s
                 ML-KEM-768 0.000102s 0.000059s 0.000083s    9792.0   16997.0   12112.0
                               keygen     signs    verify keygens/s    sign/s  verify/s
                  ML-DSA-65 0.000537s 0.002611s 0.000476s    1861.4     383.0    2103.0
)");
  p11emu("calibrate --from speed.txt -o twin.toml");
  const Profile twin = load_profile(sandbox.path("twin.toml").string());
  EXPECT_NEAR(to_seconds(twin["ml-kem-768-decapsulate"].per_op.at(0)), 1 / 12112.0, 1e-8);
  EXPECT_NEAR(to_seconds(twin["ml-dsa-65-sign"].per_op.at(0)), 1 / 383.0, 1e-7);
}

TEST_F(OtherKeys, CalibrateTimesAllThatANameCoversAndVerifiesASetThatHasAPrice) {
  Selection selection;
  selection.add("ML-KEM-768");
  selection.add("ml-dsa-verify");
  EXPECT_EQ(selection.key_work,
            (Algorithms{"ml-kem-768-decapsulate", "ml-kem-768-encapsulate", "ml-kem-768-keygen",
                        "ml-dsa-65-verify", "ml-dsa-44-verify", "ml-dsa-87-verify"}));
  const Profile twin = profile_from("algorithms.ml-dsa-87-sign.per_op = '1ms'");
  verify::Dice dice(1);
  EXPECT_EQ(verify::fresh_work(twin, dice).at(0).name(), "ml-dsa-87-sign");
  EXPECT_THAT(verify::unpriced_work(twin, std::array{CKM_ML_DSA}),
              testing::ElementsAre("ml-dsa-verify"));
}

TEST_F(OtherKeys, PostQuantumSignaturesTakeTheSameRoundsLiveAndInAReplay) {
  SKIP_WITHOUT_POST_QUANTUM();
  const auto profile = sandbox.write("rounds.toml", "algorithms.ml-dsa-44-sign.per_op = '1ms'");
  sandbox.set("P11EMU_PROFILE", profile);
  const auto path = record("trace", std::vector(20, once("ml-dsa-44-sign")));
  Duration live{};
  std::set<Duration> times;
  for (const TracedCall& traced : calls_in(path)) {
    live += traced.spent.engine;
    times.insert(traced.spent.engine);
  }
  EXPECT_GT(times.size(), 4);
  EXPECT_NEAR(replay(Trace(path), {load_profile(profile.string())}).spent.engine.count(),
              live.count(), 20);
}

TEST_F(OtherKeys, PostQuantumSetsThatADeviceLacksAreRefusedLive) {
  SKIP_WITHOUT_POST_QUANTUM();
  sandbox.set("P11EMU_PROFILE",
              sandbox.write("some.toml", "algorithms.ml-kem-512.supported = false"));
  record("trace", {once("ml-kem-768-decapsulate")});
  EXPECT_THAT(
      [&] { record("other", {once("ml-kem-512-decapsulate")}); },
      testing::ThrowsMessage<std::runtime_error>(HasSubstr("CKR_PARAMETER_SET_NOT_SUPPORTED")));
}

}  // namespace
}  // namespace p11emu::test
