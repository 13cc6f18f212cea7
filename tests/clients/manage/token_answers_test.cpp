#include "clients/manage/tokens/token_reports.h"
#include "tests/clients/support/command_test.h"

namespace p11emu::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;
using TokenAnswers = CommandTest;

TEST_F(TokenAnswers, EachReportOpensWithWhatWasDone) {
  sandbox.write("a.key", "000102030405060708090a0b0c0d0e0f");
  const std::string import = "token import a.key --secret aes --encoding hex --pin 1234";
  EXPECT_THAT(p11emu("token list"), StartsWith("There is no token: 'p11emu token init'"));
  EXPECT_THAT(p11emu("token init --label demo --so-pin 12345678 --pin 1234 --throwaway"),
              StartsWith("Made the token \"demo\".\n"));
  EXPECT_THAT(p11emu("token list"), StartsWith("The module has 1 token.\n"));
  EXPECT_EQ(p11emu("token list | grep -c demo"), "1\n");
  EXPECT_THAT(p11emu(import), StartsWith("Imported 1 secret key.\n"));
  EXPECT_THAT(p11emu(import), StartsWith("Nothing was imported"));
  EXPECT_THAT(p11emu("token delete --token demo --confirm demo"),
              StartsWith("Deleted the token \"demo\" and all its keys.\n"));
}

TEST_F(TokenAnswers, AnImportCountsOnlyWhatIsNew) {
  const auto report = clients::import_report({{CKO_PRIVATE_KEY, "a", {}, false},
                                              {CKO_PUBLIC_KEY, "a", {}, true},
                                              {CKO_CERTIFICATE, "a", {}, false},
                                              {CKO_CERTIFICATE, "issuer", {}, false}},
                                             {});
  EXPECT_THAT(report.findings, ElementsAre("Imported 1 private key and 2 certificates. The token "
                                           "had 1 other object already."));
}

TEST_F(TokenAnswers, AMigrationSaysFirstThatItFellShort) {
  const auto report = clients::migration_report(
      {.tokens = {{"a", "1", 3}, {"b", "2", 4}, {"c", "3", std::nullopt}}, .failures = {"wrong"}});
  EXPECT_THAT(report.findings,
              ElementsAre("Not every token could be copied: the error messages say why. Copied 2 "
                          "tokens with 7 objects. 1 token was there already."));
}

}  // namespace
}  // namespace p11emu::test
