#include "clients/report/formats.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/clients/support/json_fields.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;
using test::JsonFields;
using testing::HasSubstr;
using testing::Not;

Report sample() {
  return {.name = {"sample", "Sample"},
          .facts = {{{"token", "Token"}, "demo"},
                    {{"speedup", "Speedup"}, Factor{9.125}},
                    {{"overruns", "Overruns"}, Cell()}},
          .tables = {{{"rows", "Rows"},
                      {{"name", "name"}, {"bytes", "size"}, {"seconds", "time"}, {"rate", "rate"}},
                      {{"a", 4096_B, Duration(425750), ByteRate{12e6}},
                       {"longer", 16_B, Duration(-5us), ByteRate()}}}},
          .notes = {"Take care."},
          .findings = {"It works."}};
}

Report labelled(const std::string& label) { return {.facts = {{{"token", "Token"}, label}}}; }

TEST(Formats, TableOpensWithTheFindingAndEndsWithTheNotes) {
  EXPECT_EQ(render_table(sample()),
            "It works.\n\n"
            "Sample\n======\n"
            "  Token    demo\n"
            "  Speedup  9.12x\n\n"
            "Rows\n"
            "  name     size    time     rate\n"
            "  a       4 KiB  426 us  12 MB/s\n"
            "  longer   16 B   -5 us        -\n\n"
            "Note: Take care.\n");
}

TEST(Formats, APageOpensWithItsAnswerToo) {
  const std::string page = render_html(sample());
  EXPECT_LT(page.find("It works."), page.find("<dt>Token"));
}

TEST(Formats, TableOpensWithTheVerdictElseWithTheFindingsOfItsSections) {
  const Report first{.name = {"a", "A"}, .findings = {"One."}};
  const Report second{.name = {"b", "B"}, .findings = {"Two."}};
  Report report{.name = {"all", "All"}, .notes = {"Last."}, .sections = {first, second}};
  EXPECT_EQ(render_table(report), "One.\nTwo.\n\nAll\n===\n\nA\n=\n\nB\n=\n\nNote: Last.\n");

  report.verdict = Mark{Tone::kGood, "Yes."};
  EXPECT_EQ(render_table(report),
            "Yes.\n\nAll\n===\n\nA\n=\n\nOne.\n\nB\n=\n\nTwo.\n\nNote: Last.\n");
}

TEST(Formats, TableRepeatsAnAnswerThatHasLeftTheScreen) {
  Report report = sample();
  report.notes.resize(30, "More.");
  EXPECT_THAT(render_table(report),
              testing::AllOf(testing::StartsWith("It works.\n\nSample"),
                             testing::EndsWith("Note: More.\n\nIt works.\n")));
}

TEST(Formats, JsonIsInSecondsAndBytes) {
  const JsonFields json(render_json({.name = {"all"}, .sections = {sample()}}));
  EXPECT_EQ(json.text("/format_version"), "1");
  EXPECT_EQ(json.number("/sample/speedup"), 9.125);
  EXPECT_EQ(json.text("/sample/overruns"), "null");
  EXPECT_EQ(json.text("/sample/rows/0/bytes"), "4096");
  EXPECT_DOUBLE_EQ(json.number("/sample/rows/0/seconds"), 425.75e-6);
  EXPECT_EQ(json.text("/sample/rows/1/rate"), "null");
  EXPECT_EQ(json.text("/sample/findings/0"), "It works.");
}

TEST(Formats, FlagsAndRangesKeepTheirKindInEachFormat) {
  Table table{{"rows", "Rows"}};
  table.add_row({{{"full", "full"}, Flag{true}},
                 {{"time", "time"}, TimeRange{2ms, 1s}},
                 {{"units", "units"}, CountRange{3, std::nullopt}},
                 {{"same", "same"}, CountRange{4, 4}}});
  const Report report{.tables = {table}};
  const JsonFields json(render_json(report));
  EXPECT_THAT(render_json(report), HasSubstr("\"full\": true"));
  EXPECT_EQ(json.number("/rows/0/time/0"), 0.002);
  EXPECT_EQ(json.number("/rows/0/time/1"), 1);
  EXPECT_EQ(json.text("/rows/0/units/1"), "null");
  EXPECT_EQ(render_csv(report), "full,time,units,same\ntrue,0.002..1,3..,4..4\n");
  EXPECT_THAT(render_table(report), HasSubstr("yes   2 ms to 1 s  3 or more     4\n"));
}

TEST(Formats, CsvIsOneRectangle) {
  EXPECT_EQ(render_csv(sample()),
            "name,bytes,seconds,rate,token,speedup,overruns\n"
            "a,4096,0.00042575,12000000,demo,9.125,\n"
            "longer,16,-5e-06,,demo,9.125,\n");

  const Report first{.name = {"first"}, .tables = {{{"t"}, {{"a"}}, {{1.0}, {2.0}}}}};
  const Report second{.name = {"second"}, .facts = {{{"verdict"}, "unsupported"}}};
  EXPECT_EQ(render_csv({.facts = {{{"token"}, "demo"}}, .sections = {first, second}}),
            "section,a,token,verdict\n"
            "first,1,demo,\nfirst,2,demo,\nsecond,,demo,unsupported\n");
}

TEST(Formats, CsvKeepsTextAsText) {
  for (const auto& [label, field] : {std::pair("=1+1", "'=1+1"),
                                     {"+1", "'+1"},
                                     {"-1", "'-1"},
                                     {"@SUM(A1)", "'@SUM(A1)"},
                                     {"\t=1", "' =1"},
                                     {"a;=1", "\"a;=1\""},
                                     {"a,\"b\"\n=1", "\"a,\"\"b\"\" =1\""}}) {
    EXPECT_EQ(render_csv(labelled(label)), std::string("token\n") + field + "\n");
  }
}

TEST(Formats, NoneForPeopleLetsAControlCharacterThrough) {
  // U+009B commands a terminal as ESC [ does.
  const std::string text = "a\x1b[2J\nb\xc2\x9b\x7f\ac \xc2\xa3";
  const Name name{text, text};
  const Report report{name, {{name, text}}, {{name, {name}, {{text}}}}, {}, {text}, {text}};
  for (const std::string& shown : {render_table(report), render_csv(report), render_html(report)}) {
    EXPECT_THAT(shown, HasSubstr("a [2J b   c \xc2\xa3"));
    for (const char* control : {"\x1b[2J", "2J\nb", "b\xc2\x9b", "\ac"}) {
      EXPECT_THAT(shown, Not(HasSubstr(control)));
    }
  }
}

TEST(Formats, ShowNoNumberThatIsNotFinite) {
  for (const Cell& cell : {Cell(Share{NAN}), Cell(Duration(INFINITY)), Cell(Factor{INFINITY})}) {
    EXPECT_EQ(cell_text(cell), "-");
  }
}

TEST(Formats, RowsFindTheirColumnsByKey) {
  Table table;
  table.add_row({{{"a"}, "a1"}, {{"b"}, "b1"}});
  table.add_row({{{"c"}, "c2"}, {{"a"}, "a2"}});
  EXPECT_EQ(render_csv({.tables = {table}}), "a,b,c\na1,b1,\na2,,c2\n");
}

TEST(Formats, JsonSurvivesAnyBytes) {
  EXPECT_EQ(JsonFields(render_json(labelled("Zo\xc3\xab \xc3"))).text("/token"), "Zoë \uFFFD");
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string label(32, ' ');
    std::ranges::generate(label, [&] { return static_cast<char>(random()); });
    EXPECT_TRUE(JsonFields(render_json(labelled(label))).has("/token"));
  }
}

TEST(Formats, HtmlKeepsTextAsTextEverywhere) {
  const std::string text = "</script><!--<b title=\"x\">&";
  const Name name{"key", text};
  const Report report{name,
                      {{name, text}},
                      {{name, {name}, {{text}}}},
                      {{text, {text}, {text}, {{text, 0, Stroke::kLine, {{1, 1}}}}}},
                      {text},
                      {text}};
  const std::string html = render_html(report);
  EXPECT_THAT(html, Not(HasSubstr("<b ")));
  EXPECT_THAT(html, Not(HasSubstr("<!--")));
  EXPECT_THAT(html, HasSubstr("<dd>&lt;/script&gt;&lt;!--&lt;b title=&quot;x&quot;&gt;&amp;</dd>"));
  EXPECT_EQ(JsonFields(render_plot_json(report.plots[0])).text("/series/0/label"), text);
}

}  // namespace
}  // namespace p11emu::clients
