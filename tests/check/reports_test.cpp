#include "tests/check/check_test.h"
#include "tests/support/client.h"

namespace p11emu::test {
namespace {

class CheckReports : public CheckTest {
 protected:
  std::string xpath(const std::string& path, const std::string& file = "check.xml") {
    const std::string value =
        output_of(fmt::format("xmllint {} --xpath 'string({})' {} 2>/dev/null",
                              file.ends_with("html") ? "--html" : "", path, file));
    return value.substr(0, value.find_last_not_of('\n') + 1);
  }
};

TEST_F(CheckReports, JunitHasACaseForEachDevice) {
  check("--profile lax.toml,strict.toml,nshield --junit check.xml -- ./hash SHA-1", 1);
  EXPECT_EQ(xpath("concat(//testsuite/@tests, //testsuite/@failures, //testsuite/@errors)"), "311");
  EXPECT_EQ(xpath("//testcase[failure]/@name"), "strict.toml");
  EXPECT_THAT(xpath("//failure"), HasSubstr("Use SHA-256."));
  EXPECT_EQ(xpath("//testcase[error]/@name"), "nshield");

  check("--junit check.xml -- ./hash SHA256", 0);
  EXPECT_THAT(xpath("//testcase[@name=\"nshield\"]/skipped/@message"), HasSubstr("unknown"));

  check("--junit check.xml -- true", 1);
  EXPECT_THAT(xpath("//error/@message"), HasSubstr("never loaded"));
}

TEST_F(CheckReports, ThePageOpensWithTheVerdictAndTheGrid) {
  check_script("--profile lax.toml,strict.toml,nshield --html page.html",
               "./hash SHA256; ./hash SHA-1; ./hash MD5", 1);
  const auto on_page = [&](const std::string& path) { return xpath(path, "page.html"); };
  EXPECT_THAT(on_page("//h1/following-sibling::*[1]"), HasSubstr("fails on strict.toml"));
  EXPECT_EQ(on_page("//h1/following-sibling::*[2]/@class"), "grid");
  for (const auto& [row, marks] : {std::pair("CKM_SHA256", "good good unsure"),
                                   {"CKM_SHA_1", "good bad unsure"},
                                   {"CKM_MD5", "good plain unsure"},
                                   {"All other calls", "good good good"}}) {
    EXPECT_EQ(
        on_page(fmt::format(R"(concat({0}[1]/@class, " ", {0}[2]/@class, " ", {0}[3]/@class))",
                            fmt::format("//tr[th=\"{}\"]/td", row))),
        marks)
        << row;
  }
}

TEST_F(CheckReports, AnyBytesInNamesAndOutputStayText) {
  const std::string name = "<b>&\"]]>.toml";
  sandbox.write(name, "extends = 'strict.toml'");
  for (const std::uint32_t seed : {1, 2, 3}) {
    const Bytes noise = seeded_bytes(8000, seed);
    sandbox.write("noise", std::string(noise.begin(), noise.end()) + "\uFFFF\x1b[2J</pre><b>]]>");
    sandbox.write("script.sh", "cat noise; ./hash SHA-1");
    const std::string options =
        "--show-output --junit check.xml --html page.html --profile '" + name + "' -- sh script.sh";
    EXPECT_THAT(check(options, 1).text("/devices/0/output"), HasSubstr("</pre><b>]]>"));
    EXPECT_EQ(xpath("//testcase/@name"), name);
    EXPECT_THAT(xpath("//failure"), HasSubstr("</pre><b>]]>"));
    EXPECT_THAT(sandbox.read("page.html"), Not(HasSubstr("<b>")));
    EXPECT_THAT(sandbox.run("$P11EMU check " + options).out,
                testing::AllOf(HasSubstr("</pre><b>]]>"), Not(HasSubstr("\x1b"))));
  }
}

TEST_F(CheckReports, TheAnswerNamesEveryDeviceThatFailsTheCheck) {
  sandbox.write("also.toml", "extends = 'strict.toml'");
  EXPECT_THAT(sandbox.run("$P11EMU check --profile strict.toml,also.toml -- ./hash SHA-1").out,
              testing::StartsWith("The program fails on strict.toml and also.toml.\n"));
}

TEST_F(CheckReports, TheTableOpensWithTheVerdictAndCsvHasARowForEachDevice) {
  const std::string command = "$P11EMU check --profile lax.toml,strict.toml ";
  const CommandResult table = sandbox.run(command + "-- ./hash SHA-1");
  EXPECT_THAT(table.out, testing::ContainsRegex("fix +Use SHA-256.\n  source +The manual\n"));
  EXPECT_THAT(table.out,
              testing::StartsWith("The program runs on lax.toml and fails on strict.toml.\n"));
  // A report that is longer than a screen ends with it too.
  EXPECT_THAT(output_of("$P11EMU check -- ./hash SHA-1 | sed -n '1p;$p' | uniq -d"),
              testing::StartsWith("The program "));
  EXPECT_EQ(table.err, "p11emu: the verdict on strict.toml is \"fails\"\n");
  EXPECT_EQ(sandbox.run(command + "--format csv -- ./hash SHA-1 | cut -d, -f1,2").out,
            "profile,verdict\nlax.toml,runs\nstrict.toml,fails\n");
}

TEST_F(CheckReports, FindingsAreReportedAndLeaveTheStatusAlone) {
  // pkcs11-tool's own are none of this test's business, so the trace is recorded here.
  sandbox.set("P11EMU_TRACE", sandbox.path("app.trace"));
  {
    const Client client;
    const CK_SESSION_HANDLE session = client.open_session();
    EXPECT_OK(client->C_CloseSession(session));
    CK_BYTE byte = 0;
    EXPECT_RV(client->C_GenerateRandom(session, &byte, 1), CKR_SESSION_HANDLE_INVALID);
  }
  const JsonFields report = check("--profile lax.toml --junit check.xml --trace app.trace", 0);
  EXPECT_EQ(report.text("/findings/0/function"), "C_GenerateRandom");
  EXPECT_EQ(xpath("//testsuite[2]/testcase/@name"), report.text("/findings/0/key"));
}

}  // namespace
}  // namespace p11emu::test
