#include "clients/traces/check/check_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "clients/report/formats.h"
#include "clients/traces/check/use_grid.h"
#include "clients/traces/wording.h"
#include "common/cryptoki/names.h"
#include "common/text/phrases.h"
#include "common/text/quantity.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostOutputShown = std::size_t{16} * 1024;

std::string reason_of(const CheckedDevice& device) {
  return device.reason.empty() ? "it was not checked" : device.reason;
}

bool run_failed(const CheckedDevice& device) { return device.ending && !device.ending->passed(); }

Table objections_table(Name name, const std::vector<Judgement::Objection>& objections,
                       const rules::Behaviour& names) {
  Table table{.name = std::move(name), .is_wordy = true};
  for (const Judgement::Objection& each : objections) {
    const std::string mechanism = each.mechanism ? names.name_of("CKM", *each.mechanism) : "";
    const std::string call =
        fmt::format("{}{}{}{}", function_name(each.function), each.mechanism ? " with " : "",
                    mechanism, each.count > 1 ? fmt::format(", {} times", each.count) : "");
    table.add_row(
        {{{"call", "call"}, call},
         {{"function", ""}, function_name(each.function)},
         {{"mechanism", ""}, unless_empty(mechanism)},
         {{"subject", "about"}, unless_empty(each.subject)},
         {{"code", "code"}, each.code == CKR_OK ? Cell() : names.name_of("CKR", each.code)},
         {{"rule", "rule"}, each.rule},
         {{"reason", "reason"}, unless_empty(each.why)},
         {{"fix", "fix"}, unless_empty(each.instead)},
         {{"source", "source"}, unless_empty(each.source)},
         {{"count", ""}, each.count},
         {{"first_call", ""}, each.first.call}});
  }
  return table;
}

// There may be many, for the same few reasons, so people get a short table and a note for each
// rule.
void add_unknowns(Report& report, const CheckedDevice& device) {
  const auto& unjudged = device.judgement.unjudged;
  const bool is_shown = device.verdict == DeviceVerdict::kUnknown;
  Table table = objections_table({"unknowns", is_shown ? "Calls that could not be judged" : ""},
                                 unjudged, device.profile.behaviour);
  table.is_wordy = false;
  for (Name& column : table.columns) {
    column.label = column.key == "call" || column.key == "rule" ? column.label : "";
  }
  report.tables.push_back(std::move(table));
  for (const Judgement::Objection& each : unjudged) {
    const std::string note =
        (each.code == CKR_OK ? "" : "The trace does not show whether this applies. ") +
        rule_sentence({each.rule, each.why, each.instead, each.source});
    if (is_shown && std::ranges::count(report.notes, note) == 0) {
      report.notes.push_back(note);
    }
  }
}

Table changes_table(const CheckedDevice& device) {
  // Beside a refusal, they would only distract.
  const bool is_shown =
      run_failed(device) && device.judgement.refusals.empty() && device.foreseen.refusals.empty();
  Table table{.name = {"changes", is_shown ? "Calls that the device changes without a word" : ""},
              .is_wordy = true};
  for (const auto& [function, rule] : device.changes) {
    table.add_row({{{"function", "call"}, function_name(function)},
                   {{"rule", "rule"}, rule.name},
                   {{"reason", "reason"}, unless_empty(rule.why)},
                   {{"fix", "fix"}, unless_empty(rule.instead)},
                   {{"source", "source"}, unless_empty(rule.provenance.source)}});
  }
  return table;
}

Fact output_excerpt(const CheckedDevice& device, bool shows_output) {
  if (!shows_output || !run_failed(device)) {
    return {{"output", ""}};
  }
  const CommandEnding& ending = *device.ending;
  const std::size_t size = std::min(ending.output.size(), kMostOutputShown);
  return {{"output", size == 0 ? "It wrote nothing."
                     : ByteCount(size) == ending.output_size
                         ? "Output"
                         : fmt::format("The end of {} of output", to_text(ending.output_size))},
          ending.output.substr(ending.output.size() - size)};
}

std::vector<Fact> device_row(const CheckedDevice& device) {
  const auto& ending = device.ending;
  return {{{"profile", "profile"}, device.name},
          {{"verdict", "verdict"}, std::string(verdict_word(device.verdict))},
          {{"reason", "why"}, reason_of(device)},
          {{"calls", ""}, device.judgement.calls},
          {{"status", ""},
           ending && ending->status ? Cell(static_cast<std::uint64_t>(*ending->status)) : Cell()},
          {{"last_call", ""}, unless_empty(device.last_call)}};
}

// It has a label only if there is something for people to see.
Report device_details(const CheckedDevice& device, bool shows_output) {
  const rules::Behaviour& names = device.profile.behaviour;
  Report report{.notes = device.notes, .excerpts = {output_excerpt(device, shows_output)}};
  report.tables = {
      objections_table({"refusals", "Refused"}, device.judgement.refusals, names),
      objections_table(
          {"further_refusals", run_failed(device) ? "Would be refused if the program went on" : ""},
          device.foreseen.refusals, names),
      changes_table(device)};
  add_unknowns(report, device);
  report.tables.push_back(uses_table(device));
  if (!report.notes.empty() || is_shown(report.excerpts.front()) ||
      std::ranges::any_of(report.tables,
                          [](const Table& table) { return !shown_columns(table).empty(); })) {
    report.name.label = fmt::format("{}: {}", device.name, verdict_word(device.verdict));
  }
  return report;
}

// Those that make the exit status 1 are all named. Others are only counted, if there are several.
std::string devices_with(DeviceVerdict verdict, const Check& check) {
  std::vector<std::string> names;
  bool fails_the_check = false;
  for (const CheckedDevice& device : check.devices) {
    if (device.verdict == verdict) {
      names.push_back(device.name);
      fails_the_check |= device.is_named && verdict != DeviceVerdict::kRuns;
    }
  }
  return fails_the_check || names.size() == 1 ? listed_in_words(names)
                                              : counted(names.size(), "device");
}

Mark overall_verdict(const Check& check) {
  if (check.problem && check.failure()) {
    return {Tone::kBad, upper_case(check.problem->substr(0, 1)) + check.problem->substr(1) + "."};
  }
  const auto count = [&](DeviceVerdict verdict) {
    return static_cast<std::size_t>(
        std::ranges::count(check.devices, verdict, &CheckedDevice::verdict));
  };
  const std::size_t all = check.devices.size();
  std::vector<std::string> parts;
  for (const auto& [verdict, verb] : {std::pair(DeviceVerdict::kRuns, "runs"),
                                      {DeviceVerdict::kFails, "fails"},
                                      {DeviceVerdict::kUnknown, "has an unknown verdict"}}) {
    if (count(verdict) > 0) {
      parts.push_back(fmt::format("{} on {}", verb, devices_with(verdict, check)));
    }
  }
  const Tone tone = count(DeviceVerdict::kFails) > 0    ? Tone::kBad
                    : count(DeviceVerdict::kRuns) < all ? Tone::kUnsure
                                                        : Tone::kGood;
  return {tone, fmt::format("The program {}.", listed_in_words(parts))};
}

JunitCase device_case(const CheckedDevice& device, bool shows_output) {
  using enum JunitCase::Result;
  const Report details = device_details(device, shows_output);
  const auto if_unknown = device.is_named ? kError : kSkipped;
  return {.name = device.name,
          .result = device.verdict == DeviceVerdict::kRuns    ? kPassed
                    : device.verdict == DeviceVerdict::kFails ? kFailure
                                                              : if_unknown,
          .message = fmt::format("{}: {}", verdict_word(device.verdict), reason_of(device)),
          .details = details.name.label.empty() ? "" : render_table(details),
          .time = device.ending ? device.ending->time : Duration()};
}

}  // namespace

Report check_report(const Check& check, bool shows_output) {
  Report report{.name = {"check", "Check"},
                .notes = check.notes,
                .verdict = overall_verdict(check),
                .grid = use_grid(check)};
  report.facts = {check.subject,
                  {{"calls", "Calls"}, check.calls},
                  {{"summary", ""}, report.verdict->text},
                  {{"problem", ""}, or_empty(check.problem)}};
  // A list of devices that were not checked would only hide why.
  const bool any_is_checked = std::ranges::any_of(
      check.devices, [](const CheckedDevice& device) { return !device.reason.empty(); });
  Table devices{{"devices", any_is_checked ? "Devices" : ""}};
  for (const CheckedDevice& device : check.devices) {
    devices.add_row(device_row(device));
    devices.details.push_back(device_details(device, shows_output));
  }
  report.tables.push_back(std::move(devices));
  if (check.no_device) {
    for (Fact& fact : device_row(*check.no_device)) {
      if (fact.name.key == "verdict" || fact.name.key == "status" || fact.name.key == "last_call") {
        report.facts.push_back({{"no_device_" + fact.name.key, ""}, std::move(fact.value)});
      }
    }
    report.excerpts.push_back(output_excerpt(*check.no_device, shows_output));
    if (run_failed(*check.no_device) && !check.failure()) {
      report.notes.push_back("With no device, " + check.no_device->reason + ".");
    }
    if (!shows_output &&
        (run_failed(*check.no_device) || std::ranges::any_of(check.devices, run_failed))) {
      report.notes.emplace_back("Add --show-output to see the output of the runs that failed.");
    }
  }
  add_findings(report, check.findings);
  return report;
}

std::vector<JunitSuite> check_suites(const Check& check, bool shows_output) {
  JunitSuite devices{"p11emu.devices"};
  if (check.problem && check.failure()) {
    const Cell output =
        check.no_device ? output_excerpt(*check.no_device, shows_output).value : Cell();
    devices.cases.push_back({"the program", JunitCase::Result::kError, *check.problem,
                             std::holds_alternative<std::string>(output) ? cell_text(output) : ""});
  }
  for (const CheckedDevice& device : check.devices) {
    devices.cases.push_back(device_case(device, shows_output));
  }
  // They do not change the exit status, so they fail no test either.
  JunitSuite findings{"p11emu.findings"};
  for (const Finding& finding : check.findings.found) {
    findings.cases.push_back(
        {std::string(finding.key), JunitCase::Result::kSkipped, finding.what,
         fmt::format("{}\n{}\nCount: {}. First in call {}, {}.", finding.why, finding.instead,
                     finding.count, finding.first.number, function_name(finding.first.function))});
  }
  std::vector<JunitSuite> suites = {std::move(devices), std::move(findings)};
  std::erase_if(suites, [](const JunitSuite& suite) { return suite.cases.empty(); });
  return suites;
}

}  // namespace p11emu::clients
