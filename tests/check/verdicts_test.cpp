#include "tests/check/check_test.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using Verdicts = CheckTest;

TEST_F(Verdicts, ARefusalThatEndsTheProgramFailsWithAllThatIsKnownOfIt) {
  output_of("$P11EMU run --trace app.trace -- ./hash SHA-1");
  for (const std::string program : {"-- ./hash SHA-1", "--trace app.trace"}) {
    SCOPED_TRACE(program);
    const JsonFields report = check("--profile lax.toml,strict.toml " + program, 1);
    EXPECT_EQ(report.text("/devices/0/verdict"), "runs");
    EXPECT_FALSE(report.has("/devices/0/refusals/0/code"));
    for (const auto& [key, text] : {std::pair("profile", "strict.toml"),
                                    {"verdict", "fails"},
                                    {"refusals/0/function", "C_DigestInit"},
                                    {"refusals/0/mechanism", "CKM_SHA_1"},
                                    {"refusals/0/code", "CKR_MECHANISM_INVALID"},
                                    {"refusals/0/reason", "SHA-1 is gone."},
                                    {"refusals/0/fix", "Use SHA-256."},
                                    {"refusals/0/source", "The manual"},
                                    {"refusals/0/count", "1"}}) {
      EXPECT_EQ(report.text(std::string("/devices/1/") + key), text);
    }
    check("--profile lax.toml " + program, 0);
  }
}

TEST_F(Verdicts, AProgramThatFallsBackRunsAndItsRefusalsAreListed) {
  const JsonFields report =
      check_script("--profile strict.toml", "./hash SHA-1 || ./hash SHA-1 || ./hash SHA256", 0);
  EXPECT_EQ(report.text("/devices/0/verdict"), "runs");
  EXPECT_EQ(report.number("/devices/0/refusals/0/count"), 2);
}

TEST_F(Verdicts, AProgramThatSkipsWhatTheDeviceWouldRefuseIsSaidTo) {
  const JsonFields report = check_script(
      "--profile strict.toml", "./hash SHA256; [ $P11EMU_PROFILE != none ] || ./hash SHA-1", 0);
  EXPECT_EQ(report.text("/devices/0/reason"), "it passed, and avoided a refusal of CKM_SHA_1");
}

TEST_F(Verdicts, AFailureIsBlamedOnTheRefusalAndNotOnTheTidyingAfterIt) {
  sandbox.write("untidy.toml", R"(extends = 'strict.toml'
    faults = [{ call = 'C_CloseSession', code = 'CKR_DEVICE_ERROR' }])");
  const JsonFields report =
      check_script("--profile untidy.toml", "./hash SHA-1 || { ./hash SHA256; exit 1; }", 1);
  EXPECT_EQ(report.text("/devices/0/reason"),
            "it exited with status 1 after C_DigestInit gave CKR_MECHANISM_INVALID");
}

TEST_F(Verdicts, EachShippedDeviceWithRulesHasARowAndNoneDecidesTheStatus) {
  sandbox.write("script.sh",
                "pkcs11-tool --module $P11EMU_MODULE --login --pin 1234 --keypairgen --key-type "
                "EC:secp521r1 --id 01");
  const std::string rows = output_of(
      "$P11EMU check --format json -- sh script.sh >report.json\n"
      "jq -r '.devices[] | .profile + \" \" + .verdict' report.json");
  // Each verdict follows from the curves that the device's profile offers.
  EXPECT_EQ(rows, R"(atecc608 fails
aws-cloudhsm fails
gcp-kms fails
luna-a790 unknown
nethsm runs
nitrokey-hsm runs
nshield unknown
softhsm2 runs
tpm-npct750 unknown
tpm-slb9670 fails
tpm-st33 unknown
tpm2-pkcs11 runs
yubihsm2 runs
yubikey-piv fails
)");
  EXPECT_THAT(output_of("jq -r '.devices[9].refusals[0].subject' report.json"), HasSubstr("P-521"));
}

TEST_F(Verdicts, WhatAProfileHasNoFactsOnIsUnknownLiveAndInATrace) {
  sandbox.write(
      "pair.sh",
      "pkcs11-tool --module $P11EMU_MODULE --login --pin 1234 --keypairgen --key-type $1");
  const std::string devices = "--profile luna-a790,tpm-st33,nshield,usb-token ";
  for (const auto& [key, verdict] : {std::pair<std::string, std::string>("EC:prime256v1", "runs"),
                                     {"EC:secp384r1", "unknown"}}) {
    const std::string command = "-- sh pair.sh " + key;
    output_of("rm -rf copy; cp -r tokens copy; P11EMU_TOKEN_DIR=copy $P11EMU run --trace t " +
              command);
    for (const std::string& program : {command, std::string("--trace t")}) {
      SCOPED_TRACE(key + program);
      const JsonFields report = check(devices + program, 1);
      EXPECT_EQ(report.text("/devices/0/verdict"), verdict);
      EXPECT_EQ(report.text("/devices/1/verdict"), verdict);
      EXPECT_EQ(report.text("/devices/2/verdict"), "unknown");
      EXPECT_EQ(report.text("/devices/2/unknowns/0/mechanism"), "CKM_EC_KEY_PAIR_GEN");
      EXPECT_THAT(report.text("/devices/3/reason"), HasSubstr("says nothing"));
    }
  }
}

TEST_F(Verdicts, AProgramThatSetsAnotherProfileIsUnknownAndItsRefusalsAreNotTheDevices) {
  const JsonFields report = check_script(
      "--profile lax.toml", "./hash SHA256; P11EMU_PROFILE=strict.toml ./hash SHA-1 || true", 1);
  EXPECT_EQ(report.text("/devices/0/verdict"), "unknown");
  EXPECT_THAT(report.text("/devices/0/reason"), HasSubstr("strict.toml itself"));
  EXPECT_FALSE(report.has("/devices/0/refusals/0/code"));
}

TEST_F(Verdicts, AProgramThatPassesOnADeviceWithoutACallIsUnknown) {
  const JsonFields report =
      check_script("--profile lax.toml", "[ $P11EMU_PROFILE != none ] || ./hash SHA256", 1);
  EXPECT_EQ(report.text("/devices/0/verdict"), "unknown");
}

TEST_F(Verdicts, AProgramThatFailsWithNoDeviceIsReportedAsThatAndRunOnce) {
  const JsonFields report = check_script("", "echo >>runs; ./hash SHA256; exit 3", 1);
  EXPECT_THAT(report.text("/problem"), HasSubstr("fails with no device: it exited with status 3"));
  EXPECT_EQ(report.text("/no_device_verdict"), "fails");
  EXPECT_EQ(report.text("/devices/0/verdict"), "unknown");
  EXPECT_EQ(sandbox.read("runs"), "\n");
}

TEST_F(Verdicts, AProgramThatNeverLoadsTheModuleIsReportedAsThat) {
  for (const std::string script :
       {"true", "false", "P11EMU_TRACE=own.trace ./hash SHA256", "$P11EMU token list"}) {
    const JsonFields report = check_script("", script, 1);
    EXPECT_THAT(report.text("/problem"), HasSubstr("never loaded")) << script;
    EXPECT_THAT(notes_of(report), HasSubstr("P11EMU_TRACE"));
    EXPECT_EQ(report.text("/devices/0/verdict"), "unknown");
  }
  output_of("$P11EMU run --trace empty.trace -- true");
  EXPECT_EQ(check("--trace empty.trace", 1).text("/devices/0/verdict"), "unknown");
}

TEST_F(Verdicts, WhatTheProgramNeverGotToIsForeseen) {
  sandbox.write("few.toml", "mechanisms.CKM_SHA256 = true");
  const JsonFields report =
      check_script("--profile few.toml",
                   "pkcs11-tool --module $P11EMU_MODULE -M >list; grep -q MD5 list; ./hash MD5", 1);
  EXPECT_EQ(report.text("/devices/0/verdict"), "fails");
  EXPECT_FALSE(report.has("/devices/0/refusals/0/code"));
  EXPECT_EQ(report.text("/devices/0/further_refusals/0/mechanism"), "CKM_MD5");
  EXPECT_THAT(report.text("/devices/0/reason"), HasSubstr("would refuse CKM_MD5"));
}

TEST_F(Verdicts, AFailureWithoutARefusalNamesWhatTheDeviceChanged) {
  sandbox.write("mute.toml", R"([rules.keys-cannot-sign]
    when = { call = 'C_GenerateKeyPair', class = 'private-key' }
    force = { CKA_SIGN = false })");
  const JsonFields report = check_script("--profile mute.toml", R"(
    tool() { pkcs11-tool --module $P11EMU_MODULE --login --pin 1234 --id 01 "$@"; }
    tool --keypairgen --key-type EC:prime256v1
    tool --sign -m ECDSA-SHA256 -i hash -o /dev/null)",
                                         1);
  EXPECT_THAT(report.text("/devices/0/reason"),
              HasSubstr("C_SignInit gave CKR_KEY_FUNCTION_NOT_PERMITTED"));
  EXPECT_EQ(report.text("/devices/0/changes/0/rule"), "keys-cannot-sign");
}

TEST_F(Verdicts, ACommandThatIsNotRepeatableIsNotHeldAgainstTheDevices) {
  const JsonFields report = check_script("--profile lax.toml", "./hash SHA256; mkdir made", 1);
  EXPECT_EQ(report.text("/devices/0/verdict"), "unknown");
  EXPECT_THAT(report.text("/problem"), HasSubstr("not repeatable"));
  EXPECT_THAT(notes_of(report), HasSubstr("must be repeatable"));
}

TEST_F(Verdicts, AProgramThatNeedsNoLoginRunsOnSuchADeviceOnceThePinIsKnown) {
  sandbox.write("open.toml", "login.needed = false");
  const std::string tool = "pkcs11-tool --module $MODULE --id 01 ";
  output_of(tool + "--login --pin 1234 --keypairgen --key-type EC:prime256v1");
  const std::string script = tool + "--list-objects --type privkey >list; grep -q Private list";
  const JsonFields without = check_script("--profile open.toml", script, 1);
  EXPECT_EQ(without.text("/devices/0/verdict"), "unknown");
  EXPECT_THAT(notes_of(without, "/devices/0"), HasSubstr("P11EMU_PIN"));

  sandbox.set("P11EMU_PIN", "1234");
  const JsonFields with = check_script("--profile open.toml", script, 0);
  EXPECT_EQ(with.text("/no_device_verdict"), "fails");
  EXPECT_EQ(with.text("/devices/0/verdict"), "runs");
}

TEST_F(Verdicts, AnOldOrDamagedTraceNeverRunsForLackOfEvidence) {
  sandbox.write("labels.toml", R"([rules.short-labels]
    when = { CKA_LABEL = { length = { above = 9 } } }
    refuse = 'CKR_ATTRIBUTE_VALUE_INVALID')");
  output_of(R"(
    $P11EMU run --trace new.trace -- pkcs11-tool --module $MODULE --login --pin 1234 --keygen \
      --key-type AES:16 --label short
    cp new.trace cut.trace; truncate -s 4300 cut.trace)");
  EXPECT_EQ(check("--profile labels.toml --trace new.trace", 0).text("/devices/0/verdict"), "runs");
  EXPECT_EQ(check("--profile labels.toml --trace cut.trace", 1).text("/devices/0/verdict"),
            "unknown");
  // It signs with RSA-2048, and format 1 does not say what kind of object the key is.
  sandbox.write("stored.toml", R"([rules.stored-keys-only]
    when = { call = 'C_SignInit', key.CKA_TOKEN = false }
    refuse = 'CKR_KEY_HANDLE_INVALID')");
  const JsonFields old = check("--profile stored.toml --trace " +
                                   source_path("tests/emulator/trace/format-1.trace").string(),
                               1);
  EXPECT_EQ(old.text("/devices/0/verdict"), "unknown");
  EXPECT_EQ(old.text("/devices/0/unknowns/0/rule"), "stored-keys-only");
}

TEST_F(Verdicts, WrongCommandLinesAreRefusedBeforeAnythingRuns) {
  expect_error("check", 2, "either a command");
  expect_error("check --trace t -- touch ran", 2, "either a command");
  expect_error("check --trace t --timeout 1s", 2, "for a command");
  expect_error("check --timeout 0s -- touch ran", 2, "above zero");
  expect_error("check --profile lax.toml,yubihsm -- touch ran", 1, "yubihsm2");
  expect_error("check --junit hash -- touch ran", 1, "which is not XML");
  expect_error("check --junit no/folder.xml -- touch ran", 1, "no/folder.xml");
  expect_error("check --keep hash -- touch ran", 1, "cannot make the folder");
  expect_error("check -- ./no-such-program", 1, "No such file");
  expect_error("check -- ./lax.toml", 1, "Permission denied");
  EXPECT_FALSE(exists(sandbox.path("ran")));
}

}  // namespace
}  // namespace p11emu::test
