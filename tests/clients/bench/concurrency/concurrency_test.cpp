// `p11emu bench concurrency` on the real clock: counts, and bounds that no host can break.
#include <fmt/core.h>

#include "tests/clients/support/command_test.h"

namespace p11emu::test {
namespace {

class Concurrency : public CommandTest {
 protected:
  // The runs are short, but the budget leaves a busy host time to start processes.
  static std::string bench(const std::string& arguments) {
    return "bench concurrency --budget 4s " + arguments;
  }

  static std::string brief(const std::string& arguments) {
    return "bench concurrency --budget 2s --threads 2 --processes none " + arguments;
  }

  static std::string runs_of(const JsonFields& fields) {
    std::string runs;
    for (int run = 0; fields.has(fmt::format("/runs/{}/kind", run)); ++run) {
      const auto text = [&](const char* key) {
        return fields.text(fmt::format("/runs/{}/{}", run, key));
      };
      runs += fmt::format("{} {} {}, ", text("callers"), text("kind"), text("load"));
    }
    return runs;
  }

  void spy_on_softhsm() {
    output_of("ln -s $(dpkg -L opensc-pkcs11 | grep -m1 '/pkcs11-spy.so$') spy.so");
    sandbox.set("PKCS11SPY", std::getenv("SOFTHSM"));
    sandbox.set("PKCS11SPY_OUTPUT", "spy.log");
  }
};

TEST_F(Concurrency, ThreadsAndProcessesShareOneEngine) {
  sandbox.use_profile("[device]\nsetup = '10ms'");
  const auto fields =
      json(bench("--threads 3 --processes 2 --rate 400/s --arrivals even --html plots.html"));
  for (const char* run : {"1 threads closed-loop", "3 threads closed-loop", "1 threads fixed-rate",
                          "3 threads fixed-rate", "1 processes closed-loop",
                          "2 processes closed-loop", "2 processes fixed-rate"}) {
    EXPECT_THAT(runs_of(fields), HasSubstr(run));
  }
  double operations = 0;
  for (int run = 0; fields.has(fmt::format("/runs/{}/kind", run)); ++run) {
    const auto number = [&](const char* key) {
      return fields.number(fmt::format("/runs/{}/{}", run, key));
    };
    EXPECT_LE(number("operations_per_second"), 100);
    EXPECT_GE(number("p50_seconds"), 0.010);
    operations += number("operations");
    if (fields.text(fmt::format("/runs/{}/load", run)) == "fixed-rate" && number("callers") == 1) {
      // The nth call is due after 2.5 ms times n, and cannot return before 10 ms times n.
      EXPECT_GE(number("maximum_seconds"), 0.0075 * number("operations"));
      EXPECT_GT(number("missed"), 0);
    }
  }
  EXPECT_EQ(fields.number("/total_requests"), operations);
  EXPECT_EQ(fields.text("/saturation/0/rate_verdict"), "overloaded");
  EXPECT_EQ(fields.text("/saturation/0/callers_for_rate"), "null");
  EXPECT_THAT(sandbox.read("plots.html"), HasSubstr("Latency against processes"));
}

TEST_F(Concurrency, DoesNotKeepUpWithARateJustAboveTheDevices) {
  const auto fields =
      json(bench("--profile aws-cloudhsm --algorithms ecdsa-sign --threads 20 --processes none "
                 "--rate 510/s"));
  EXPECT_EQ(fields.text("/saturation/0/callers_for_rate"), "null");
  EXPECT_EQ(fields.text("/arrivals"), "poisson");
}

TEST_F(Concurrency, SaysWhenTheTokenRunsOutOfSessions) {
  sandbox.use_profile("[device]\nsetup = '2ms'\nmax_sessions = 3\n[engines]\nmain = 8");
  const auto fields = json(bench("--threads 8 --processes 8"));
  for (const std::string kind : {"/saturation/0", "/saturation/1"}) {
    EXPECT_EQ(fields.text(kind + "/session_limit"), "3");
  }
  EXPECT_THAT(runs_of(fields), HasSubstr("3 threads closed-loop, 1 threads fixed-rate"));
  EXPECT_THAT(fields.text("/notes/0"), HasSubstr("only 3 threads: the next got CKR_SESSION_COUNT"));
}

TEST_F(Concurrency, RunsEachPublicKeyOperationAtItsOwnCost) {
  sandbox.use_profile(R"([algorithms]
    rsa-private.per_op = { 1024 = "20ms" }
    rsa-public.per_op = { 1024 = "30ms" }
    ecdsa-sign.per_op = { 384 = "40ms" }
    ecdsa-verify.per_op = { 384 = "50ms" })");
  for (const auto& [algorithm, seconds] : {std::pair("rsa-private --key-bits 1024", 0.02),
                                           {"RSA-public --key-bits 1024", 0.03},
                                           {"ecdsa-sign --key-bits 384", 0.04},
                                           {"ecdsa-verify --key-bits 384", 0.05}}) {
    EXPECT_GE(json(brief(std::string("--algorithms ") + algorithm)).number("/runs/0/p50_seconds"),
              seconds);
  }
}

TEST_F(Concurrency, HasTheDeviceGenerateAKeyThatItWillNotImport) {
  sandbox.use_profile("[[faults]]\ncall = 'C_CreateObject'\ncode = 'CKR_TEMPLATE_INCONSISTENT'");
  for (const std::string algorithm : {"rsa-public --key-bits 1024", "ecdsa-verify"}) {
    EXPECT_GT(json(brief("--algorithms " + algorithm)).number("/runs/0/operations"), 0);
  }
}

TEST_F(Concurrency, ReportsWhatIsUnsupportedAndFailsWithTheDevice) {
  sandbox.use_profile("[algorithms.sha256]\nsupported = false");
  EXPECT_THAT(p11emu(brief("")), HasSubstr("sha1 stands in"));
  EXPECT_THAT(p11emu(bench("--algorithms sha256")), HasSubstr("sha256: not supported"));
  EXPECT_THAT(p11emu(bench("--algorithms sha256 --threads none")),
              HasSubstr("sha256: not supported"));
  sandbox.use_profile("[[faults]]\ncall = 'C_Digest'\nafter = 5\ncount = 1");
  expect_error(bench(""), 1, "C_Digest gave CKR_DEVICE_ERROR");
  expect_error(bench("--threads none"), 1, "C_Digest gave CKR_DEVICE_ERROR");
}

TEST_F(Concurrency, ForksWorkersOfAnotherModuleWithTheNamedKey) {
  make_softhsm_token();
  output_of(
      "pkcs11-tool --module $SOFTHSM --token-label demo --login --pin 1234 --keypairgen "
      "--key-type EC:secp384r1 --label signer --id 01");
  const std::string key = "--module $SOFTHSM --key 'pkcs11:object=signer?pin-value=1234' ";
  const auto fields = json(bench(key + "--threads none --processes 2"));
  EXPECT_EQ(fields.text("/algorithm"), "ecdsa-sign");
  EXPECT_EQ(fields.text("/key_bits"), "384");
  EXPECT_THAT(runs_of(fields), HasSubstr("2 processes closed-loop"));
  EXPECT_GT(json(brief(key + "--algorithms ecdsa-verify")).number("/runs/0/operations"), 0);
  expect_error(brief(key + "--algorithms rsa-private"), 2, "does not fit rsa-private");
}

TEST_F(Concurrency, ImportsKeysIntoAnotherModuleAndLeavesNone) {
  make_softhsm_token();
  for (const std::string algorithm : {"rsa-public --key-bits 1024", "ecdsa-verify", "aes-gcm"}) {
    EXPECT_GT(
        json(brief("--module $SOFTHSM --algorithms " + algorithm)).number("/runs/0/operations"), 0);
  }
  EXPECT_EQ(output_of("find softhsm -name '*.object' ! -name token.object"), "");
}

TEST_F(Concurrency, TriesAWrongPinOnce) {
  make_softhsm_token();
  spy_on_softhsm();
  expect_error(bench("--module spy.so --pin 4321"), 1, "CKR_PIN_INCORRECT");
  EXPECT_EQ(output_of("grep -ac C_Login spy.log"), "1\n");
}

TEST_F(Concurrency, StartsNoMoreWorkersOnceOneHasFailedToLogIn) {
  make_softhsm_token();
  spy_on_softhsm();
  sandbox.set("P11EMU_BACKEND", sandbox.path("spy.so"));
  // The device restarts with the first worker, so it is the third worker's login that fails.
  sandbox.use_profile(
      "[[faults]]\ncall = 'C_Login'\nafter = 2\ncount = 1\ncode = 'CKR_PIN_INCORRECT'");
  expect_error(bench("--pin 1234 --threads none --processes 8"), 1, "CKR_PIN_INCORRECT");
  EXPECT_EQ(output_of("grep -ac C_Login spy.log"), "3\n");
}

TEST_F(Concurrency, RefusesWhatMakesNoSense) {
  for (const auto& [arguments, cause] :
       {std::pair("--threads 0", "expected 1 to 1024"),
        {"--processes 2,x", "expected a whole number"},
        {"--threads none --processes none", "both be none"},
        {"--rate fast", "--rate"},
        {"--rate 0/s", "a rate of zero"},
        {"--arrivals often", "poisson or even"},
        {"--burst 0", "expected 1 to 10000"},
        {"--bytes 1GiB", "expected at most 16 MiB"},
        {"--bytes 16MiB --threads 512", "must not exceed 4 GiB"},
        {"--algorithms sha1,md5", "one algorithm at a time"},
        {"--algorithms ecdsa-verfy", "the nearest is ecdsa-verify,"},
        {"--algorithms rsa-private --bytes 1KiB", "takes --key-bits"},
        {"--algorithms ecdsa-sign --key-bits 2048", "256, 384 or 521"},
        {"--key-bits 2048", "takes --bytes"}}) {
    expect_error(bench(arguments), 2, cause);
  }
}

}  // namespace
}  // namespace p11emu::test
