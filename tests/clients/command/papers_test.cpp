#include <fmt/core.h>

#include <fstream>
#include <set>

#include "tests/clients/command/fixture.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

using Papers = CommandTest;

TEST_F(Papers, InputsMatchAndPredictionsMatchOrSayWhyNot) {
  // The user's own settings play no part.
  sandbox.set("P11EMU_PROFILE", "missing");
  const JsonFields report = json("reproduce --html papers.html");
  std::set<std::string> papers;
  for (int row = 0; report.has(fmt::format("/rows/{}/paper", row)); ++row) {
    const auto field = [&](const char* key) {
      return report.text(fmt::format("/rows/{}/{}", row, key));
    };
    papers.insert(field("paper"));
    const bool is_input = field("kind") == "input";
    const bool is_close = field("difference") != "null" &&
                          std::abs(std::stod(field("difference"))) <= (is_input ? 0.03 : 0.15);
    EXPECT_TRUE(is_close || (!is_input && !field("note").empty())) << field("figure");
  }
  EXPECT_EQ(papers.size(), 5);
  EXPECT_THAT(sandbox.read("papers.html"), HasSubstr("<canvas"));
}

TEST_F(Papers, AreChosenByAnAuthor) {
  EXPECT_EQ(json("reproduce Smith").text("/rows/0/paper"), "lindemann-smith");
  expect_error("reproduce turing", 2, "gutmann, lindemann-smith");
}

// They end the page.
TEST_F(Papers, TheManualHasTheResults) {
  const std::string results = output_of(R"($P11EMU reproduce | sed -E '1,/^  paper /d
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
