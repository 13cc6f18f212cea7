#include <fmt/core.h>

#include <fstream>

#include "common/text/text.h"
#include "tests/clients/support/command_test.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using Papers = CommandTest;

// papers.tsv has a line for each row: its paper, figure and kind, and our value.
TEST_F(Papers, EveryRowHasItsPinnedKindAndValue) {
  // The user's own settings play no part.
  sandbox.set("P11EMU_PROFILE", "missing");
  sandbox.set("P11EMU_DELAY", "neither");
  const JsonFields report = json("reproduce --html papers.html");
  const std::string pins = sandbox.read(source_path("tests/clients/papers/papers.tsv"));
  int row = 0;
  for (const std::string_view line : words_of(pins, "\n")) {
    SCOPED_TRACE(line);
    const auto pinned = split(line, "\t");
    const auto field = [&](const char* key) { return fmt::format("/rows/{}/{}", row, key); };
    EXPECT_EQ(report.text(field("paper")), pinned.at(0));
    EXPECT_EQ(report.text(field("figure")), pinned.at(1));
    EXPECT_EQ(report.text(field("kind")), pinned.at(2));
    const double value = std::stod(pinned.at(3));
    EXPECT_NEAR(report.number(field("ours")), value, value * 1e-4);
    if (pinned.at(2) == "input") {
      EXPECT_NEAR(report.number(field("difference")), 0, 0.03);
    }
    EXPECT_EQ(report.text(field("difference")) == "null", pinned.at(2) == "illustration");
    ++row;
  }
  EXPECT_FALSE(report.has(fmt::format("/rows/{}/paper", row)));
  EXPECT_THAT(sandbox.read("papers.html"), HasSubstr("<canvas"));
}

TEST_F(Papers, AreChosenByAnAuthor) {
  EXPECT_EQ(json("reproduce Smith").text("/rows/0/paper"), "lindemann-smith");
  expect_error("reproduce turing", 2, "gutmann, lindemann-smith");
}

TEST_F(Papers, TheReportOpensWithHowFarOffThePredictionsAre) {
  EXPECT_THAT(p11emu("reproduce smith"),
              testing::StartsWith("1 figure tests the model, which is off by 82.6%.\n"));
  EXPECT_THAT(p11emu("reproduce menasce"), testing::StartsWith("No figure here tests the model"));
}

// They end the page.
TEST_F(Papers, TheManualHasTheResults) {
  const std::string results = output_of(R"($P11EMU reproduce | head -n -2 | sed -E '1,/^  paper /d
    /^  /{ s/  +/ | /g; s/^ //; s/$/ |/ }
    s/^Note: /- /; s/^[a-z-]+ \(/- &/')");
  const auto path = source_path("docs/papers.md");
  const std::string page = sandbox.read(path);
  const std::size_t start = page.rfind("---|\n") + 5;
  if (std::getenv("UPDATE_DOCS") != nullptr) {
    std::ofstream(path) << page.substr(0, start) << results;
  } else {
    EXPECT_EQ(page.substr(start), results) << "run this test with UPDATE_DOCS=1";
  }
}

}  // namespace
}  // namespace p11emu::test
