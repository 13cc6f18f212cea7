// On the real clock: counts, and times that no operation can undercut.
#include <fmt/core.h>

#include "common/keys/post_quantum.h"
#include "tests/clients/support/command_test.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

class Protocols : public CommandTest {
 protected:
  // A run ends once its medians have settled, so a long budget only guards against a busy host.
  JsonFields bench(const std::string& arguments) {
    return json("bench " + arguments + " --budget 6s");
  }
};

TEST_F(Protocols, RecordsTakeTheirPassesOnAnIpsecEngine) {
  const JsonFields report = bench("protocols record --profile pci-ipsec");
  EXPECT_EQ(report.text("/workloads/0/workload"), "record-esp");
  EXPECT_EQ(report.number("/workloads/0/requests"), 1);
  EXPECT_GE(report.number("/workloads/0/seconds"), 1408 / 60e6 + 30e-6);
  EXPECT_EQ(report.number("/workloads/1/requests"), 1);
  EXPECT_EQ(report.text("/workloads/2/seconds"), "null");
  EXPECT_THAT(report.text("/workloads/2/obstacle"), HasSubstr("C_DecryptUpdate"));
  EXPECT_EQ(report.number("/workloads/3/requests"), 2);
}

TEST_F(Protocols, AllShippedOnesRunOnTheBuiltInTokenAndOnSoftHsm) {
  make_softhsm_token();
  for (const std::string module : {"$MODULE", "$SOFTHSM --pin 1234"}) {
    const JsonFields report = json(
        "bench protocols --budget 60s --set payload=1KiB --set key_bits=1024 --set dh_bits=1024 "
        "--module " +
        module);
    int row = 0;
    for (; report.has(fmt::format("/workloads/{}/workload", row)); ++row) {
      const std::string obstacle = report.text(fmt::format("/workloads/{}/obstacle", row));
      if (report.text(fmt::format("/workloads/{}/workload", row)).starts_with("handshake-hybrid") &&
          !(kHasPostQuantum && module == "$MODULE")) {
        EXPECT_THAT(obstacle,
                    testing::AllOf(HasSubstr("ml-kem-768"), HasSubstr("CKR_MECHANISM_INVALID")));
        continue;
      }
      EXPECT_EQ(obstacle, "null") << module;
      EXPECT_GT(report.number(fmt::format("/workloads/{}/split_seconds", row)), 0);
    }
    EXPECT_EQ(row, 23);
  }
}

TEST_F(Protocols, SaysWhatAProfileDoesNotPrice) {
  EXPECT_THAT(output_of("$P11EMU bench protocols record-esp --profile cpu-celeron --budget 1s"),
              HasSubstr("no price for aes-128-cbc, hmac-sha1"));
  EXPECT_THAT(output_of("$P11EMU bench protocols record-esp --profile pci-3des --budget 1s"),
              testing::AllOf(testing::ContainsRegex("^record-esp takes [0-9]"),
                             Not(HasSubstr("no price for"))));
}

TEST_F(Protocols, IgnoresNoOption) {
  expect_error("bench protocols record-tls --algorithms sha256", 2, "no parameter \"hash\"");
  const JsonFields report = bench("protocols record-tls --set payload=16B --set payload=32B");
  EXPECT_EQ(report.number("/workloads/0/payload_bytes"), 16);
  EXPECT_EQ(report.number("/workloads/1/payload_bytes"), 32);
}

TEST_F(Protocols, EveryKeyOfAUsersFileIsCarriedOut) {
  sandbox.use_profile("device.dual = 'two-pass'");
  const JsonFields report =
      bench("protocols --set cipher=aes-128-gcm " +
            source_path("tests/clients/bench/protocols/workload-format-1.toml").string());
  // Nine encryptions; three updates and a final; a batch and a dual call, both in two passes, and
  // the dual call's two finals; a signature; a record.
  EXPECT_EQ(report.number("/workloads/0/requests"), 9 + 4 + 2 + 2 + 2 + 1 + 1);
}

TEST_F(Protocols, ASessionIsBrokenDownAndSetAgainstTheLink) {
  sandbox.use_profile("algorithms.rsa-private.per_op = '50ms'");
  const JsonFields report = bench("protocols tls-session --set payload=20KB --link 8Mbit/s");
  // The handshake's random bytes, RSA, 14 HMACs and 2 hashes; two records.
  EXPECT_EQ(report.number("/workloads/0/requests"), 18 + 2 * 2);
  EXPECT_GE(report.number("/workloads/0/split_seconds"), 0.05);
  EXPECT_EQ(report.text("/algorithms/0/algorithm"), "rsa-private");
  EXPECT_GE(report.number("/sessions/0/devices"), 3);
}

TEST_F(Protocols, AStreamNamesItsLimit) {
  sandbox.use_profile("device.setup = '5ms'");
  const std::string stream = "protocols stream --set payload=16B,64KiB --link 400kbit/s";
  const JsonFields near = bench(stream);
  EXPECT_EQ(near.text("/streams/0/limit"), "device");
  EXPECT_EQ(near.text("/streams/1/limit"), "link");
  EXPECT_THAT(near.text("/findings/1"), HasSubstr("payload=64KiB"));
  const JsonFields far = bench(stream + " --round-trip 1s --window 5KB");
  EXPECT_EQ(far.text("/streams/1/limit"), "window");
  EXPECT_DOUBLE_EQ(far.number("/streams/1/link_share"), 0.1);
}

TEST_F(Protocols, MistakesAreNamedBeforeTheModuleIsLoaded) {
  const std::string command = "bench protocols --module ./missing.so ";
  expect_error(command + "ssh", 1, "the nearest is ssh-exchange,");
  expect_error(command + "ssh.toml", 1, "there is no workload file \"ssh.toml\"");
  expect_error(command + "record --set key_bits=1024", 2, "no parameter \"key_bits\"");
  expect_error(command + "upload --set hash=aes-128-cbc", 1, "sha256");
}

TEST_F(Protocols, ANamedKeyPairMustFitAStep) {
  make_softhsm_token();
  output_of(
      "pkcs11-tool --module $SOFTHSM --login --pin 1234 --keypairgen --key-type rsa:1024 "
      "--label mine --id 01");
  const std::string command =
      "protocols message-pgp-sign --module $SOFTHSM --pin 1234 --key pkcs11:object=mine";
  expect_error("bench " + command, 2, "--set key_bits=N");
  EXPECT_GT(bench(command + " --set key_bits=1024").number("/workloads/0/seconds"), 0);
}

TEST_F(Protocols, BenchBatchMakesOneRequestForEachBatch) {
  sandbox.use_profile("device.setup = '100us'\nalgorithms.digest.per_op = '2us'");
  const JsonFields report = bench("batch --algorithms sha256");
  EXPECT_EQ(report.text("/measurements/0/operations"), "null");
  EXPECT_EQ(report.number("/measurements/3/operations"), 16);
  EXPECT_EQ(report.number("/measurements/3/requests"), 1);
  EXPECT_GE(report.number("/measurements/3/seconds"), 132e-6);
  EXPECT_NE(report.text("/c1_seconds"), "null");

  make_softhsm_token();
  const JsonFields other = bench("batch --module $SOFTHSM --pin 1234");
  EXPECT_EQ(other.text("/c1_seconds"), "null");
  EXPECT_THAT(other.text("/findings/0"), HasSubstr("no batch interface"));
}

TEST_F(Protocols, BenchAlignmentSendsMisalignedBuffers) {
  // Each burst of 16 B takes 8 more if it is misaligned.
  sandbox.use_profile("bus = { bandwidth = '50MB/s', fifo_depth = '16B', width = '8B' }");
  const JsonFields report = bench("alignment --algorithms sha256");
  EXPECT_EQ(report.number("/measurements/3/offset"), 4);
  EXPECT_GE(report.number("/measurements/3/seconds"),
            1.5 * report.number("/measurements/3/bytes") / 50e6);
}

TEST_F(Protocols, BenchDualOverlapsHashingInBothDirections) {
  sandbox.use_profile("algorithms.cipher.throughput = '200MB/s'");
  const JsonFields report = bench("dual");
  for (const auto& [row, direction] : {std::pair("0", "encrypt"), {"1", "decrypt"}}) {
    const std::string fields = fmt::format("/host_overlap/{}/", row);
    EXPECT_EQ(report.text(fields + "direction"), direction);
    EXPECT_GE(report.number(fields + "overlapped_seconds"),
              report.number(fields + "bytes") / 200e6);
  }
}

}  // namespace
}  // namespace p11emu::test
