#include "clients/traces/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/cryptoki/names.h"
#include "common/text/phrases.h"

namespace p11emu::clients {

std::string mechanism_text(const Call& call) {
  const auto name = [](const Operation& operation) {
    return operation.mechanism ? mechanism_name(*operation.mechanism)
                               : std::string(operation.algorithm.name());
  };
  if (call.kind == CallKind::kManagement || call.kind == CallKind::kBatch) {
    return "";
  }
  return name(call.operation) + (call.kind == CallKind::kDualUpdate ? "+" + name(call.second) : "");
}

std::string calls_text(std::uint64_t calls) { return counted(calls, "call"); }

Cell unless_unknown(Duration time, bool is_priced) {
  return is_priced || time > Duration::zero() ? time : Cell();
}

Cell unpriced_names(const UnpricedWork& work) {
  std::vector<std::string_view> names;
  std::ranges::transform(work.items(), std::back_inserter(names), &UnpricedWork::Item::name);
  return names.empty() ? Cell() : fmt::format("{}", fmt::join(names, ", "));
}

std::string unpriced_note(const Profile& profile, const UnpricedWork& work) {
  std::vector<std::string> items;
  for (const UnpricedWork::Item& item : work.items()) {
    items.push_back(fmt::format("{} ({}{})", item.name, calls_text(item.calls),
                                item.is_guessed ? ", guessed"
                                : item.on_host  ? ", left to the host"
                                                : ""));
  }
  return fmt::format("{} has no price for {}, so the real time {} by an unknown amount.",
                     profile.name, fmt::join(items, ", "),
                     work.only_adds() ? "is longer" : "differs");
}

Fact assumed_fact(std::optional<double> share, std::string label) {
  return {{"assumed_share", std::move(label)}, share ? Share{*share} : Cell()};
}

Table refusals_table(std::string title, const Refusals& refusals) {
  Table table{{"refusals", std::move(title)}};
  for (const auto& [kind, calls] : refusals.kinds()) {
    table.add_row(
        {{{"calls", "calls"}, calls.count},
         {{"function", "function"}, function_name(kind.function)},
         {{"algorithm", "algorithm"}, unless_empty(std::string(kind.algorithm))},
         {{"mechanism", "mechanism"}, kind.mechanism ? mechanism_name(*kind.mechanism) : Cell()},
         {{"code", "code"}, return_value_name(kind.code)},
         {{"rule", "rule"}, kind.rule},
         // Too long for a column; people get rule_sentences().
         {{"cause", ""}, unless_empty(calls.why)},
         {{"instead", ""}, unless_empty(calls.instead)},
         {{"source", ""}, unless_empty(calls.source)}});
  }
  return table;
}

std::string rule_sentence(const RuleText& rule) {
  std::string sentence =
      fmt::format("Rule {}{}{}", rule.name, rule.why.empty() ? "." : ": ", rule.why);
  for (const auto& [label, text] : {std::pair("Instead", rule.instead), {"Source", rule.source}}) {
    sentence += text.empty() ? "" : fmt::format(" {}: {}", label, text);
  }
  return sentence;
}

std::vector<std::string> rule_sentences(const Refusals& refusals) {
  std::vector<std::string> sentences;
  for (const auto& [kind, calls] : refusals.kinds()) {
    sentences.push_back(rule_sentence({kind.rule, calls.why, calls.instead, calls.source}));
  }
  sentences.erase(std::unique(sentences.begin(), sentences.end()), sentences.end());
  return sentences;
}

std::vector<TimePart> parts_of(const TimeSpent& spent) {
  // Only jitter can make the wait negative.
  const Duration queue = std::max(spent.queue, Duration::zero());
  return {
      {"driver", spent.driver, "the driver's work on calls, requests and copies"},
      {"host", spent.host, "computing in the driver"},
      {"round_trip", spent.round_trip, "the way to the device and back"},
      {"queue", queue, "waiting for the device, with its jitter if it has any"},
      {"setup", spent.setup, "setting the device up for each request"},
      {"bus", spent.bus, "moving bytes while the engine waits"},
      {"engine", spent.engine + spent.queue - queue, "computing in the device"},
  };
}

Table time_table(const std::vector<TimePart>& parts) {
  Table table{{"time", "Where the time goes"}};
  Duration total{};
  for (const TimePart& part : parts) {
    total += part.time;
  }
  for (const TimePart& part : parts) {
    if (part.time >= Duration(1)) {
      table.add_row({{{"part", "part"}, std::string(part.name)},
                     {{"seconds", "time"}, part.time},
                     {{"share", "share"}, Share{part.time / total}},
                     {{"meaning", "what"}, std::string(part.meaning)}});
    }
  }
  return table;
}

Table advice_table(const std::vector<Advice>& advice, const Prediction& baseline) {
  const Duration inside_calls = baseline.spent.total();
  Table table{{"advice", "What to change, each on its own"}};
  // Beside a run in which calls were refused, a saving means nothing.
  const bool comparable = baseline.refusals.count() == 0;
  const bool has_whole =
      comparable && baseline.unpriced.gravity() < UnpricedWork::Gravity::kDeviceWork;
  for (const Advice& each : advice) {
    table.add_row(
        {{{"key", ""}, std::string(each.key)},
         {{"saved_seconds", "saves in calls"}, comparable ? each.saved : Cell()},
         {{"saved_share", "share"}, has_whole ? Share{each.saved / inside_calls} : Cell()},
         {{"saved_total_seconds", "saves in all"}, comparable ? each.total_saved : Cell()},
         {{"unblocked_calls", "refusals spared"},
          each.unblocked_calls == 0 ? Cell() : each.unblocked_calls},
         {{"change", "change"}, each.change}});
  }
  return table;
}

}  // namespace p11emu::clients
