#include "clients/calibrate/survey/survey.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "clients/calibrate/survey/probes/subjects.h"
#include "clients/calibrate/survey/writing/behaviour_text.h"
#include "common/cryptoki/names.h"
#include "common/text/phrases.h"
#include "emulator/config/bad_setting.h"
#include "emulator/config/profile_reader.h"

namespace p11emu::clients {
namespace survey {
namespace {

struct Part {
  const char* subject;
  void (*probe)(Fieldwork&);
  // The most that it may take of the time that is left, so that a slow device gets to each.
  double share;
};

constexpr auto kParts = std::to_array<Part>({
    {"functions", probe_functions, 0.3},
    {"kinds of object", probe_plain_objects, 0.4},
    {"mechanisms", probe_operations, 0.4},
    {"mechanisms that are not listed", probe_unlisted_uses, 0.2},
    {"sessions", probe_sessions, 0.2},
    {"logins", probe_without_login, 0.3},
    {"parameters", probe_parameters, 0.25},
    {"templates", probe_templates, 0.4},
    {"key sizes", probe_key_sizes, 0.45},
    {"stored objects", probe_stored_objects, 0.45},
    {"wrong keys", probe_wrong_keys, 0.4},
    {"damaged input", probe_damaged_input, 0.3},
    {"common mistakes", probe_mistakes, 0.4},
    {"input sizes", probe_input_sizes, 0.75},
    {"the order of checks", probe_order_of_checks, 1},
});

// Otherwise `check` would pass a program on calls that the survey never came to.
constexpr const char* kRuleOfShortSurvey = R"(
[rules.survey-was-cut-short]
when.call = ["C_*Init", "C_CreateObject", "C_GenerateKey*", "C_{Wrap,Unwrap,Derive}Key"]
unknown = true
why = "The survey was cut short, so the device may refuse more than these rules say."
instead = "Calibrate again with a longer --budget, or drop this rule."
known = "measured"
)";

bool loads(const std::string& behaviour) try {
  parse_profile("format = 1\n" + behaviour, "the survey");
  return true;
} catch (const BadSetting&) {
  return false;
}

// A profile may not have a rule that the earlier ones leave nothing to.
void add_rules(Survey& survey, const std::vector<std::string>& rules) {
  parse_profile("format = 1\n" + survey.toml, "the survey");
  const bool all_load = loads(std::accumulate(rules.begin(), rules.end(), survey.toml));
  for (const std::string& rule : rules) {
    if (all_load || loads(survey.toml + rule)) {
      survey.toml += rule;
      ++survey.rules;
    }
  }
}

std::string login_text(const Listing& original, const std::vector<Example>& examples) {
  const bool needs_none = original.token && (original.token->flags & CKF_LOGIN_REQUIRED) == 0;
  const bool wants_officer = std::ranges::any_of(examples, [](const Example& each) {
    return makes_or_copies_objects(each.function) && each.code == CKR_USER_TYPE_INVALID;
  });
  if (!needs_none && !wants_officer) {
    return "";
  }
  // On a real device, the survey never logs in as the security officer.
  return fmt::format(
      "\n[login]\nsource = \"{{survey}}\"\nknown = \"{}\"\nneeded = {}\nso_makes_keys = {}\n",
      wants_officer ? "assumed" : "measured", !needs_none, wants_officer);
}

void note_differences(std::vector<std::string>& notes, const std::vector<const Example*>& examples,
                      std::string_view what) {
  std::set<std::string> functions;
  for (const Example* each : examples) {
    functions.insert(function_name(each->function));
  }
  if (!examples.empty()) {
    notes.push_back(fmt::format("In {} of {}, {}.", counted(examples.size(), "probe"),
                                fmt::join(functions, ", "), what));
  }
}

// The mechanisms of both listings that no probe has used with success or refusal.
std::vector<std::string> untried_mechanisms(const Fieldwork& work) {
  std::set<CK_MECHANISM_TYPE> tried;
  for (const Record& record : work.inquiry.records()) {
    const Move& first = record.probe.moves.front();
    if (record.original.fate == Fate::kAnswered && !record.probe.is_bare &&
        (rules::use_of(first.function) & work.original.uses_of(first.mechanism)) != 0) {
      tried.insert(first.mechanism);
    }
  }
  std::vector<std::string> names;
  for (const auto& [mechanism, info] : work.original.mechanisms) {
    if (work.built_in.mechanisms.contains(mechanism) && !tried.contains(mechanism)) {
      names.push_back(mechanism_name(mechanism));
    }
  }
  return names;
}

std::vector<std::string> blind_spots(const Fieldwork& work, const Connection& connection) {
  std::vector<std::string> notes = work.inquiry.gaps();
  if (const std::string why = connection.guard().why_stopped(); !why.empty()) {
    notes.push_back(fmt::format("The survey stopped making objects, as {}.", why));
  } else if (!connection.guard().may_store()) {
    notes.emplace_back(
        "No token object was made, so what the device does with them is not known: allow "
        "--token-objects.");
  }
  if (!connection.has_pin() && connection.token().has(CKF_LOGIN_REQUIRED)) {
    notes.emplace_back("No PIN was given, so what the device does after a login is not known.");
  }
  if (const auto names = untried_mechanisms(work); !names.empty()) {
    notes.push_back(fmt::format(
        "These are taken as listed, for want of a key or a parameter to try them with: {}.",
        fmt::join(names, ", ")));
  }
  notes.emplace_back(
      "The survey never tries what could harm a device or take it long: a wrong PIN, the security "
      "officer, an id that is in use, its limits on objects and sessions, and generating RSA keys "
      "of the reported sizes above 2048 bits.");
  return notes;
}

// By a new worker if need be.
void clear_up(Respondent& original, std::vector<std::string>& notes) {
  Answer answer = original.answer({});
  if (answer.fate == Fate::kLost || !answer.output.empty()) {
    answer = original.answer({});
  }
  if (!answer.output.empty()) {
    notes.push_back(fmt::format("The device did not destroy these objects: {}.",
                                std::string(answer.output.begin(), answer.output.end() - 1)));
  }
}

Survey take_survey(Connection& connection, const SurveyOptions& options, const Budget& budget) {
  Respondent original = Respondent::behind(connection, options.keys, options.patience);
  Respondent built_in = Respondent::built_in_token(SurveyOptions().patience);
  const Listing theirs = listing_of(original);
  const Listing ours = listing_of(built_in);
  Inquiry inquiry(original, built_in, budget);
  Material material;
  Stock stock(inquiry, theirs, material, options.keys.size());
  Fieldwork work{inquiry, theirs, ours, material, stock};
  for (const Part& part : kParts) {
    inquiry.begin(part.subject, part.share);
    const bool logs_out = part.probe == probe_without_login || part.probe == probe_order_of_checks;
    if (!logs_out || connection.has_pin()) {
      part.probe(work);
    }
  }
  stock.blame_failures();

  Survey survey;
  clear_up(original, survey.not_learned);
  std::ranges::copy(blind_spots(work, connection), std::back_inserter(survey.not_learned));
  survey.probes = std::ranges::count_if(
      inquiry.records(), [](const Record& each) { return each.original.fate == Fate::kAnswered; });
  for (const auto& [mechanism, info] : theirs.mechanisms) {
    if (!ours.mechanisms.contains(mechanism)) {
      survey.left_out.push_back(mechanism_name(mechanism));
    }
  }
  survey.mechanisms = theirs.mechanisms.size() - survey.left_out.size();

  std::vector<Example> examples = examples_of(inquiry, theirs, connection.has_pin());
  const Findings findings = findings_in(examples);
  note_differences(survey.not_learned, findings.unexplained,
                   "the original refused for a reason that no rule can state");
  note_differences(survey.not_learned, findings.still_refused,
                   "the original accepted what the built-in token cannot do");
  survey.toml = "\n[sources]\nsurvey = \"The survey by p11emu calibrate\"\n" +
                listing_text(theirs, ours) + login_text(theirs, examples);
  std::vector<std::string> rules = rule_texts(findings);
  std::ranges::copy(side_effect_texts(inquiry), std::back_inserter(rules));
  add_rules(survey, rules);
  survey.was_cut_short = inquiry.was_cut_short();
  if (survey.was_cut_short) {
    survey.toml += kRuleOfShortSurvey;
  }
  return survey;
}

}  // namespace
}  // namespace survey

Survey survey_module(Connection& connection, const SurveyOptions& options, const Budget& budget) {
  connection.close();
  return survey::take_survey(connection, options, budget);
}

}  // namespace p11emu::clients
