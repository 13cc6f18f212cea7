#include "emulator/rules/reading/covered_calls.h"

#include <algorithm>

#include "emulator/rules/tolerance.h"

namespace p11emu::rules {
namespace {

FunctionSet calls_with_an_alternative(const Rule& rule) {
  FunctionSet calls = rule.when_any.empty() ? FunctionSet::all() : FunctionSet();
  for (const Clause& clause : rule.when_any) {
    calls = calls | clause.calls;
  }
  return calls;
}

FunctionSet calls_that_take_effect_of(const Rule& rule) {
  using enum Function;
  if (rule.code == CKR_OK) {
    return calls_that_can_be_ignored();
  }
  if (rule.is_late) {
    return calls_that_can_fail_late();
  }
  if (rule.code || rule.is_unknown || !rule.recodings.empty()) {
    return FunctionSet::all();
  }
  FunctionSet calls;
  const auto add_if = [&](bool has_effect, const FunctionSet& more) {
    calls = has_effect ? calls | more : calls;
  };
  for (const Tolerance mistake : rule.tolerances) {
    calls = calls | calls_with(mistake);
  }
  add_if(rule.changes_template(), calls_with_templates());
  add_if(rule.also_destroy.has_value(), set_of({C_DestroyObject}));
  add_if(rule.makes_public_key, set_of({C_CreateObject}));
  add_if(rule.makes_eddsa_pure, set_of({C_SignInit, C_VerifyInit}));
  add_if(!rule.reported.empty(), set_of({C_GetAttributeValue}));
  add_if(rule.iv.has_value(), calls_that_take_an_iv());
  return calls;
}

// A rule about templates is seldom meant for the calls that read or change a stored object.
FunctionSet left_out_unless_named(const Rule& rule) {
  bool is_about_template = rule.changes_template();
  bool counts = false;
  const auto note = [&](const Clause& clause) {
    for (const Condition& condition : clause.conditions) {
      is_about_template = is_about_template || condition.selector.subject == Subject::kMade;
      counts = counts || counts_objects(condition.selector.topic);
    }
  };
  note(rule.when);
  std::ranges::for_each(rule.when_any, note);
  FunctionSet left_out;
  if (is_about_template) {
    left_out.insert(Function::C_GetAttributeValue);
    left_out.insert(Function::C_SetAttributeValue);
    if (!counts) {
      left_out.insert(Function::C_CopyObject);
    }
  }
  return left_out;
}

}  // namespace

FunctionSet calls_covered_by(const Rule& rule, bool names_its_calls) {
  const FunctionSet calls =
      rule.when.calls & calls_with_an_alternative(rule) & calls_that_take_effect_of(rule);
  return names_its_calls ? calls : calls & ~left_out_unless_named(rule);
}

}  // namespace p11emu::rules
