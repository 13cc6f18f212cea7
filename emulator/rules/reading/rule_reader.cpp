#include "emulator/rules/reading/rule_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text/text.h"
#include "emulator/rules/reading/assignments.h"
#include "emulator/rules/reading/conditions.h"
#include "emulator/rules/reading/covered_calls.h"
#include "emulator/rules/tolerance.h"

namespace p11emu::rules {
namespace {

constexpr std::size_t kMostSelectors = 64;
constexpr std::int64_t kLongestIv = 256;

Clause clause_of(Selection selection) {
  Clause clause{selection.named.value_or(FunctionSet::all()), std::move(selection.conditions)};
  for (const Condition& condition : clause.conditions) {
    clause.calls = clause.calls & calls_with(condition.selector);
  }
  return clause;
}

bool is_counter(Topic topic) { return topic >= Topic::kObjects; }

class RuleReader {
 public:
  RuleReader(Value table, const Vocabulary& names) : table_(table), names_(names) {}

  Rule read() && {
    rule_.name = trimmed(table_.key());
    std::optional<Known> code_known;
    table_.read({
        {"when", [&](Value v) { read_when(v); }},
        {"when_any", [&](Value v) { read_when_any(v); }},
        {"unless", [&](Value v) { read_unless(v); }},
        {"refuse", [&](Value v) { read_refuse(v); }},
        {"late", [&](Value v) { rule_.is_late = v.flag(); }},
        {"tolerate", [&](Value v) { read_tolerate(v); }},
        {"report", [&](Value v) { read_report(v); }},
        {"recode", [&](Value v) { read_recode(v); }},
        {"ignore", [&](Value v) { read_ignore(v); }},
        {"pure_eddsa", [&](Value v) { rule_.makes_eddsa_pure = v.flag(); }},
        {"unknown", [&](Value v) { rule_.is_unknown = v.flag(); }},
        {"force", [&](Value v) { read_assignments(v, true); }},
        {"default", [&](Value v) { read_assignments(v, false); }},
        {"remove", [&](Value v) { rule_.removed = names_.constants(v, "CKA"); }},
        {"overwrite", [&](Value v) { read_overwrite(v); }},
        {"also_destroy", [&](Value v) { rule_.also_destroy = names_.constant(v, "CKO"); }},
        {"also_make", [&](Value v) { read_also_make(v); }},
        {"iv", [&](Value v) { read_iv(v); }},
        {"iv_bytes", [&](Value v) { read_iv_bytes(v); }},
        {"why", [&](Value v) { rule_.why = v.text(); }},
        {"instead", [&](Value v) { rule_.instead = v.text(); }},
        {"source", [&](Value v) { rule_.provenance.source = names_.source(v); }},
        {"known", [&](Value v) { rule_.provenance.known = read_known(v); }},
        {"code_known", [&](Value v) { code_known = read_known(v); }},
    });
    rule_.code_known = code_known.value_or(rule_.provenance.known);
    check_shape();
    rule_.when.calls = calls_covered_by(rule_, /*names_its_calls=*/named_.has_value());
    return std::move(rule_);
  }

 private:
  void read_when(Value value) {
    Selection selection = read_selection(value, names_);
    named_ = selection.named;
    rule_.when = clause_of(std::move(selection));
  }

  void read_when_any(Value value) {
    if (value.is_array()) {
      for (Value each : list_of(value)) {
        rule_.when_any.push_back(clause_of(read_selection(each, names_)));
      }
    } else {
      const Selection selection = read_selection(value, names_);
      if (selection.named) {
        rule_.when_any.push_back({*selection.named});
      }
      for (const Condition& condition : selection.conditions) {
        rule_.when_any.push_back(clause_of({std::nullopt, {condition}}));
      }
    }
    if (rule_.when_any.empty()) {
      value.fail("can never match: it has no selector");
    }
  }

  void read_unless(Value value) {
    for (Value each : list_of(value)) {
      rule_.unless.push_back(clause_of(read_selection(each, names_)));
    }
  }

  // CKR_BUFFER_TOO_SMALL would tell the program that its operation goes on.
  static CK_RV ending_code(Value at, CK_RV code) {
    if (code == CKR_OK || code == CKR_BUFFER_TOO_SMALL) {
      at.expected("a code that ends the call");
    }
    return code;
  }

  void read_refuse(Value value) { rule_.code = ending_code(value, names_.constant(value, "CKR")); }

  void read_recode(Value value) {
    for (Value member : value.members()) {
      const CK_RV to = ending_code(member, names_.constant(member, "CKR"));
      for (const CK_RV from : names_.matching(member, "CKR", member.key())) {
        if (from == CKR_OK) {
          member.fail("only a refusal can get another code");
        }
        rule_.recodings.push_back({from, to});
      }
    }
  }

  void read_tolerate(Value value) {
    for (Value each : list_of(value)) {
      rule_.tolerances.push_back(static_cast<Tolerance>(
          read_word(each, {kToleranceNames.begin(), kToleranceNames.end()})));
    }
  }

  void read_report(Value value) {
    for (Value member : value.members()) {
      for (const CK_ATTRIBUTE_TYPE type : names_.matching(member, "CKA", member.key())) {
        const Assignment& read =
            rule_.reported.emplace_back(read_assignment(member, type, true, names_));
        if (std::ranges::any_of(read.pieces, [](const Assignment::Piece& each) {
              return each.kind != Assignment::Piece::Kind::kBytes;
            })) {
          member.expected("a value that is always the same");
        }
      }
    }
  }

  void read_ignore(Value value) {
    if (!value.flag()) {
      return;
    }
    if (rule_.code) {
      value.fail("a rule either refuses or ignores");
    }
    rule_.code = CKR_OK;
    if (named_ && !(*named_ & ~calls_that_can_be_ignored()).empty()) {
      value.fail(
          "only C_DestroyObject, C_SetAttributeValue, C_SeedRandom and C_Logout can be ignored");
    }
  }

  void read_assignments(Value value, bool is_forced) {
    for (Value member : value.members()) {
      for (const CK_ATTRIBUTE_TYPE type : names_.matching(member, "CKA", member.key())) {
        rule_.assignments.push_back(read_assignment(member, type, is_forced, names_));
      }
    }
  }

  void read_overwrite(Value value) {
    rule_.overwrite = names_.constant(value, "CKA");
    if (rule_.overwrite != CKA_ID && rule_.overwrite != CKA_LABEL) {
      value.expected("CKA_ID or CKA_LABEL");
    }
  }

  void read_iv(Value value) {
    rule_.iv = static_cast<IvPlace>(read_word(value, {kIvPlaceNames.begin(), kIvPlaceNames.end()}));
  }

  void read_iv_bytes(Value value) {
    if (rule_.iv != IvPlace::kPrepended && rule_.iv != IvPlace::kAppended) {
      value.fail(R"(this needs iv = "prepended" or "appended")");
    }
    rule_.iv_bytes = value.integer(1, kLongestIv);
  }

  void read_also_make(Value value) {
    if (names_.constant(value, "CKO") != CKO_PUBLIC_KEY) {
      value.expected(R"("public-key")");
    }
    rule_.makes_public_key = true;
  }

  void check_shape() const {
    std::size_t selectors = named_ ? 1 : 0;
    rule_.for_each_clause([&](const Clause& clause) {
      selectors += std::max<std::size_t>(clause.conditions.size(), &clause == &rule_.when ? 0 : 1);
    });
    if (selectors > kMostSelectors) {
      table_.fail(fmt::format("expected at most {} selectors", kMostSelectors));
    }
    const bool changes = rule_.changes_template() || rule_.iv || rule_.also_destroy ||
                         rule_.makes_public_key || rule_.makes_eddsa_pure ||
                         !rule_.reported.empty();
    if (rule_.is_late && rule_.code.value_or(CKR_OK) == CKR_OK) {
      table_.fail("`late` needs `refuse`");
    }
    if (rule_.amends_refusals()) {
      if (rule_.code || changes || rule_.is_unknown ||
          (!rule_.recodings.empty() && !rule_.tolerances.empty())) {
        table_.fail("a rule that recodes or tolerates has no other effect");
      }
      if (rule_.asks_about(is_counter)) {
        table_.fail("a rule that recodes or tolerates has no counter");
      }
      if (!rule_.recodings.empty() && asks_about_template()) {
        table_.fail("a rule that recodes has no selector of a template");
      }
      return;
    }
    if (rule_.code && changes) {
      table_.fail("a rule that refuses or ignores has no other effect");
    }
    if (rule_.is_unknown && (rule_.code || changes)) {
      table_.fail("a rule for what is unknown has no other effect");
    }
    if (!rule_.code && !changes && !rule_.is_unknown) {
      table_.fail(
          "expected an effect: refuse, ignore, default, force, remove, overwrite, also_make, "
          "also_destroy, iv, pure_eddsa, recode, tolerate, report or unknown");
    }
    if (selectors == 0 && (rule_.code || rule_.is_unknown)) {
      table_.fail("expected selectors under `when`");
    }
  }

  [[nodiscard]] bool asks_about_template() const {
    bool asks = false;
    rule_.for_each_clause([&](const Clause& clause) {
      for (const Condition& condition : clause.conditions) {
        const Subject subject = condition.selector.subject;
        asks = asks || subject == Subject::kMade || subject == Subject::kOther;
      }
    });
    return asks;
  }

  const TomlValue& table_;
  const Vocabulary& names_;
  std::optional<FunctionSet> named_;
  Rule rule_;
};

}  // namespace

Rule read_rule(Value table, const Vocabulary& names) { return RuleReader(table, names).read(); }

}  // namespace p11emu::rules
