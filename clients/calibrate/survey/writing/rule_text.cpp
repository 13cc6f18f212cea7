#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "clients/calibrate/survey/writing/behaviour_text.h"
#include "clients/calibrate/survey/writing/drafts.h"
#include "clients/calibrate/survey/writing/toml_words.h"
#include "clients/calibrate/survey/writing/wording.h"
#include "common/cryptoki/names.h"
#include "common/text/text.h"

namespace p11emu::clients::survey {
namespace {

using Effect = Finding::Effect;

std::string tables_text(std::string_view key, const std::vector<std::vector<Test>>& tables) {
  std::string text = fmt::format("{} = [\n", key);
  for (const std::vector<Test>& tests : tables) {
    std::vector<std::string> parts;
    std::ranges::transform(tests, std::back_inserter(parts), test_text);
    std::string table = fmt::format("  {{ {} }},", fmt::join(parts, ", "));
    replace_all(table, "\n", "\n  ");
    text += table + "\n";
  }
  return text + "]\n";
}

// What all alternatives have goes under `when`, as do the calls of any of them.
std::string selectors_text(const Draft& draft) {
  std::vector<Tests> alternatives = draft.alternatives;
  Tests always = {{kCalled}};
  for (const Tests& each : alternatives) {
    always.front().values.insert(each.front().values.begin(), each.front().values.end());
  }
  std::copy_if(alternatives[0].begin() + 1, alternatives[0].end(), std::back_inserter(always),
               [&](const Test& test) {
                 return std::ranges::all_of(alternatives, [&](const Tests& each) {
                   return std::ranges::count(each, test) != 0;
                 });
               });
  for (Tests& each : alternatives) {
    std::erase_if(each, [&](const Test& test) { return std::ranges::count(always, test) != 0; });
  }
  std::string text;
  for (const Test& test : always) {
    text += fmt::format("when.{}\n", test_text(test));
  }
  return std::ranges::any_of(alternatives, &Tests::empty)
             ? text
             : text + tables_text("when_any", alternatives);
}

std::string_view name_of_mistake(const Finding& finding) {
  return finding.mistake ? rules::kToleranceNames.at(static_cast<std::size_t>(*finding.mistake))
                         : "";
}

std::string recode_line(CK_RV from, CK_RV to) {
  return fmt::format("recode.{} = {}\n", return_value_name(from), constant_text("CKR", to));
}

std::string effect_text(const Draft& draft) {
  const Finding& finding = draft.finding;
  std::string text;
  std::vector<std::string> names;
  for (const auto& [type, value] : draft.attributes) {
    names.push_back(constant_text("CKA", type));
    text += fmt::format("{}.{} = {}\n",
                        finding.effect == Effect::kForce    ? "force"
                        : finding.effect == Effect::kReport ? "report"
                                                            : "default",
                        constant_name("CKA", type), value);
  }
  switch (finding.effect) {
    case Effect::kAbsent:
    case Effect::kRefuse:
      return fmt::format("refuse = {}\n{}", constant_text("CKR", finding.code),
                         finding.is_late ? "late = true\n" : "");
    case Effect::kIgnore:
      return "ignore = true\n";
    case Effect::kTolerate:
      return fmt::format("tolerate = \"{}\"\n", name_of_mistake(finding));
    case Effect::kRecode:
      return recode_line(finding.tokens_code, finding.code);
    case Effect::kRemove:
      return fmt::format("remove = {}\n", list_text(names, true));
    default:
      return text;
  }
}

std::string rule_name(const Draft& draft) {
  const Finding& finding = draft.finding;
  std::string name(draft.wording.name);
  if (finding.effect == Effect::kRefuse && finding.code < CKR_VENDOR_DEFINED) {
    name += "-gives-" + lower_case(return_value_name(finding.code).substr(4));
    replace_all(name, "_", "-");
  }
  return finding.mistake ? fmt::format("{}-{}", name, name_of_mistake(finding)) : name;
}

// It takes the place of the rule of this name that follows from the list, and so comes earlier.
std::string list_rule_text(const std::vector<Scope>& unlisted) {
  std::vector<std::vector<Test>> exceptions;
  std::ranges::transform(unlisted, std::back_inserter(exceptions), &Scope::context);
  return table_text("mechanism-not-offered",
                    "when.lacks = [\"mechanism\", \"use\"]\n" +
                        (exceptions.empty() ? "" : tables_text("unless", exceptions)) +
                        "refuse = \"CKR_MECHANISM_INVALID\"\n",
                    wording_of_refusal(of_call(Topic::kLacks)));
}

}  // namespace

std::vector<std::string> rule_texts(const Findings& findings) {
  std::vector<std::string> texts;
  std::map<std::string, int> numbers;
  std::size_t before_list_rule = 0;
  for (const Draft& draft : drafts_of(findings.all)) {
    std::string name = rule_name(draft);
    if (const int number = ++numbers[name]; number > 1) {
      name += fmt::format("-{}", number);
    }
    texts.push_back(table_text(name, selectors_text(draft) + effect_text(draft), draft.wording));
    before_list_rule +=
        draft.place() <= std::tuple(true, 0, wording_of_refusal(of_call(Topic::kLacks)).rank) ? 1
                                                                                              : 0;
  }
  texts.insert(texts.begin() + static_cast<std::ptrdiff_t>(before_list_rule),
               list_rule_text(findings.unlisted));
  std::map<std::set<std::uint64_t>, std::string> recodings;
  for (const auto& [codes, functions] : findings.recodings) {
    recodings[functions] += recode_line(codes.first, codes.second);
  }
  for (const auto& [functions, lines] : recodings) {
    const int number = ++numbers["codes"];
    texts.push_back(table_text(
        number == 1 ? "codes" : fmt::format("codes-{}", number),
        fmt::format("when.{}\n{}", test_text({kCalled, Test::Kind::kOneOf, functions}), lines),
        kCodesWording));
  }
  return texts;
}

}  // namespace p11emu::clients::survey
