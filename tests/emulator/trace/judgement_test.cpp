// Judging whole traces: those of earlier formats, and ones that make no sense.
#include "emulator/judging/judgement.h"

#include <gmock/gmock.h>

#include "tests/emulator/trace/made_trace.h"
#include "tests/emulator/trace/random_calls.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using testing::HasSubstr;

TEST(Judgement, CopesWithEvidenceThatMakesNoSense) {
  MadeTrace made;
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    made.process({.id = seed, .has_evidence = true});
    made.thread(random_calls_with_evidence(1000, seed));
  }
  const Trace trace(made.path());
  for (const char* name : {"yubihsm2", "aws-cloudhsm", "gcp-kms", "nethsm", "yubikey-piv"}) {
    EXPECT_EQ(judge_trace(trace, load_profile(name)).calls, 3000) << name;
  }
  // The shipped devices refuse most of these calls before they make anything.
  EXPECT_EQ(judge_trace(trace, profile_from(R"(
    rules.full = { when = { storage = { above = '1MiB' } }, refuse = 'CKR_DEVICE_MEMORY' }
    rules.taken = { when.CKA_LABEL = { taken = 'token' }, refuse = 'CKR_ARGUMENTS_BAD' }
    rules.kept = { when = { call = ['C_DestroyObject', 'C_SetAttributeValue'], key.bits = { below = 999 } }, ignore = true }
    rules.more = { when.call = 'C_CreateObject', also_make = 'public-key' }
    rules.less = { when.call = 'C_DestroyObject', also_destroy = 'public-key' }
    rules.stored = { force = { CKA_TOKEN = true, CKA_LABEL = '{CKA_ID}' }, overwrite = 'CKA_ID' })"))
                .calls,
            3000);
}

TEST(Judgement, LeavesWhatFormat1LacksUnjudged) {
  const Trace trace(source_path("tests/emulator/trace/format-1.trace"));
  const auto under = [&](const std::string& when) {
    const Judgement judgement = judge_trace(
        trace, profile_from("[rules.r]\nrefuse = 'CKR_GENERAL_ERROR'\nwhen = { " + when + " }"));
    return !judgement.refusals.empty()  ? "refused"
           : judgement.unjudged.empty() ? "accepted"
                                        : "unjudged";
  };
  EXPECT_STREQ(under("call = 'C_SignInit', key.bits = 2048"), "refused");
  EXPECT_STREQ(under("call = 'C_SignInit', key.bits = 1024"), "accepted");
  EXPECT_STREQ(under("call = 'C_SignInit', key.CKA_TOKEN = false"), "unjudged");
  EXPECT_STREQ(under("call = 'C_GetAttributeValue', attribute = 'CKA_VALUE'"), "unjudged");
  EXPECT_STREQ(under("call = 'C_OpenSession', session = 'read-only'"), "unjudged");
}

// On a token with an RSA-2048 pair labelled "old", pkcs11-tool makes a P-384 pair with that label.
// It then signs with the first, by PSS with SHA-256 and 20 bytes of salt.
TEST(Judgement, SeesTheKeysOfFormat2) {
  const auto path = source_path("tests/emulator/trace/format-2-keys.trace");
  EXPECT_THAT(Trace(path).index().flaws, testing::IsEmpty());
  const auto subject_under = [&](const std::string& when) {
    const Judgement judgement = judge_trace(
        Trace(path),
        profile_from("[rules.r]\nrefuse = 'CKR_GENERAL_ERROR'\nwhen = { " + when + " }"));
    EXPECT_EQ(judgement.unjudged.size(), 0);
    return judgement.refusals.empty() ? "" : judgement.refusals[0].subject;
  };
  EXPECT_THAT(subject_under("CKA_LABEL = { taken = 'class' }"), HasSubstr("new P-384 private key"));
  EXPECT_EQ(subject_under("CKA_ID = { taken = 'class' }"), "");
  EXPECT_NE(subject_under("objects = 4"), "");
  EXPECT_THAT(subject_under("parameter.salt_bytes = 20, key.CKA_SIGN = true"),
              testing::AllOf(HasSubstr("RSA-2048 private key (token object"),
                             HasSubstr("hash=sha256, mgf=sha256, salt_bytes=20")));
}

}  // namespace
}  // namespace p11emu::test
