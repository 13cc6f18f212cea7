// The measurements on p11emu's own module. The clock is real, so only lower bounds and counts.
#include "tests/clients/support/command_test.h"

namespace p11emu::test {
namespace {

using Bench = CommandTest;

TEST_F(Bench, WorksWithNoTokenAndLeavesNoneBehind) {
  output_of("mkdir tmp");
  sandbox.set("TMPDIR", sandbox.path("tmp"));
  const auto fields = json("bench --profile pci-3des overhead --budget 2s");
  EXPECT_EQ(fields.text("/profile"), "pci-3des");
  // It changes nothing for the user, so it comes after any note on a slow host.
  std::string last_note;
  for (int place = 0; fields.has("/notes/" + std::to_string(place)); ++place) {
    last_note = fields.text("/notes/" + std::to_string(place));
  }
  EXPECT_THAT(last_note, HasSubstr("throwaway"));
  EXPECT_GE(fields.number("/measurements/0/minimum_seconds"), 81e-6);
  EXPECT_EQ(fields.number("/measurements/0/requests"), 1);
  EXPECT_GT(fields.number("/measurements/0/host_seconds"), 0);
  EXPECT_GT(fields.number("/fits/0/fixed_seconds"), 0);
  EXPECT_TRUE(fields.has("/fits/1/bytes_per_second") && fields.has("/fits/1/knee_bytes"));
  EXPECT_EQ(output_of("ls tmp"), "");
  expect_error("bench --token throwaway", 1, "no initialised token");
}

TEST_F(Bench, CountsTheHandshakesRequests) {
  sandbox.use_profile("device.setup = '20us'");
  const auto fields = json("bench coalescing --budget 5s");
  EXPECT_EQ(fields.number("/measurements/4/updates"), 65);
  EXPECT_EQ(fields.number("/measurements/4/requests"), 66);
  EXPECT_EQ(fields.number("/measurements/6/requests"), 601);
  EXPECT_GE(fields.number("/handshake/0/seconds"), 601 * 20e-6);
  EXPECT_DOUBLE_EQ(fields.number("/speedup"), fields.number("/measurements/6/seconds") /
                                                  fields.number("/measurements/4/seconds"));

  sandbox.set("P11EMU_COALESCE", "8KiB");
  EXPECT_EQ(json("bench coalescing --budget 5s").number("/measurements/6/requests"), 1);
}

TEST_F(Bench, CountsADualCallsRequestsOverAWrappedModule) {
  make_softhsm_token();
  sandbox.set("P11EMU_BACKEND", std::getenv("SOFTHSM"));
  for (const auto& [mode, requests] : {std::pair("two-pass", 2), {"serial", 1}}) {
    sandbox.use_profile(std::string("extends = 'pci-3des'\ndevice.dual = '") + mode + "'");
    const auto fields = json("bench dual --pin 1234 --budget 2s");
    EXPECT_EQ(fields.text("/measurements/0/call"), "C_DigestEncryptUpdate");
    EXPECT_EQ(fields.number("/measurements/0/requests"), requests);
  }
}

TEST_F(Bench, SaysThatADeviceIsSingleStep) {
  sandbox.use_profile("extends = 'pci-3des'\ndevice.multipart = false");
  const auto fields = json("bench --budget 2s");
  EXPECT_TRUE(fields.has("/overhead/fits/1/fixed_seconds"));
  EXPECT_EQ(fields.text("/coalescing/speedup"), "null");
  EXPECT_THAT(fields.text("/coalescing/findings/0"), HasSubstr("single-step device"));
  EXPECT_EQ(fields.text("/dual/verdict"), "unsupported");
  EXPECT_THAT(fields.text("/dual/findings/0"), HasSubstr("C_DigestEncryptUpdate"));
}

TEST_F(Bench, GoesOnPastAnUnsupportedAlgorithm) {
  sandbox.use_profile("extends = 'pci-3des'\nalgorithms.aes.supported = false");
  const auto named = json("bench overhead --algorithms aes,sha1 --budget 1s");
  EXPECT_THAT(named.text("/findings/0"), HasSubstr("aes-128-cbc: not supported"));
  EXPECT_EQ(named.text("/fits/0/algorithm"), "sha1");
  EXPECT_THAT(p11emu("bench overhead --budget 1s"), HasSubstr("des3-cbc stands in"));
}

TEST_F(Bench, SaysWhenTheHostIsSlowerThanTheDevice) {
  sandbox.use_profile("device.setup = '1ns'");
  const CommandResult csv = sandbox.run("$P11EMU bench coalescing --budget 1s --format csv");
  EXPECT_THAT(csv.out, HasSubstr(",overruns,late_share\n"));
  EXPECT_THAT(csv.err, testing::AllOf(HasSubstr("host was slower"), HasSubstr("p11emu explain")));
}

TEST_F(Bench, StartsNothingThatTheBudgetCannotHold) {
  sandbox.use_profile("device.setup = '400ms'");
  const auto fields = json("bench --budget 1s");
  EXPECT_EQ(fields.number("/overhead/total_requests"), 1);
  EXPECT_EQ(fields.number("/coalescing/total_requests"), 0);
  EXPECT_EQ(fields.number("/dual/total_requests"), 0);
  EXPECT_THAT(fields.text("/dual/findings/0"), HasSubstr("--budget"));
}

TEST_F(Bench, AnInterruptKeepsTheResultsAndRemovesTheToken) {
  sandbox.use_profile("device.setup = '100ms'");
  // Signal 15 is bit 14 of the mask of caught signals.
  const CommandResult result = sandbox.run(R"(
    mkdir tmp
    TMPDIR=$PWD/tmp $P11EMU bench --budget 250s &
    until (( 0x$(awk '/SigCgt/ { print $2 }' /proc/$!/status) >> 14 & 1 )) &&
        [[ $(ls tmp) ]]; do sleep 0.05; done
    kill $!
    wait $!)");
  EXPECT_EQ(result.status, 130);
  EXPECT_THAT(result.out, HasSubstr("Interrupted"));
  EXPECT_EQ(output_of("ls tmp"), "");
}

TEST_F(Bench, NoSignalLeavesTheTokenBehind) {
  sandbox.use_profile("device.setup = '100ms'");
  output_of("mkdir tmp");
  // With job control, a command in the background does not ignore SIGQUIT. Nothing runs after
  // SIGKILL, so there the folder goes a moment later.
  for (const std::string signal : {"HUP", "QUIT", "PIPE", "USR1", "ALRM", "ABRT", "KILL"}) {
    EXPECT_EQ(output_of("signal=" + signal + R"(
      set -m; ulimit -c 0
      TMPDIR=$PWD/tmp $P11EMU bench concurrency --threads none --budget 250s &
      until [[ $(find tmp -type f 2>/dev/null) ]]; do sleep 0.02; done
      kill -$signal -- -$!
      wait $! || kill -l $?
      for _ in {1..500}; do [[ $signal == KILL && $(ls tmp) ]] || break; sleep 0.02; done
      ls tmp)"),
              signal + "\n");
  }
}

TEST_F(Bench, ASecondInterruptEndsAHungRunAndRemovesTheToken) {
  sandbox.use_profile("device.setup = '600s'");
  EXPECT_EQ(output_of(R"(
    mkdir tmp
    TMPDIR=$PWD/tmp $P11EMU bench overhead >/dev/null &
    until P11EMU_TOKEN_DIR=$(echo $PWD/tmp/*) $P11EMU top --format json 2>/dev/null |
        grep '"total_requests": *1' >/dev/null; do kill -0 $!; sleep 0.05; done
    while kill $! 2>/dev/null; do sleep 0.5; done
    ls tmp)"),
            "");
}

}  // namespace
}  // namespace p11emu::test
