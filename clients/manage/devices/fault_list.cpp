#include "clients/manage/devices/fault_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/cryptoki/names.h"
#include "common/text/phrases.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

std::vector<Fact> fault_row(const ArmedFault& armed) {
  constexpr std::array kNames = {"error", "stall", "reset", "unplug", "logout"};
  const Fault& fault = armed.fault;
  const FaultAim& aim = fault.aim;
  const bool is_timed = fault.duration > Duration::zero() && std::isfinite(fault.duration.count());
  return {{{"effect", "effect"}, kNames.at(static_cast<std::size_t>(fault.effect))},
          {{"call", "call"}, unless_empty(aim.call.text())},
          {{"mechanism", "mechanism"}, unless_empty(aim.mechanism.text())},
          {{"key_label", "key's label"}, unless_empty(aim.key_label.text())},
          {{"key_id", "key's id"}, unless_empty(aim.key_id.text())},
          {{"process", "process"}, aim.process ? Cell(std::uint64_t{aim.process->id}) : Cell()},
          {{"code", "code"}, fault.result() ? Cell(return_value_name(*fault.result())) : Cell()},
          {{"duration_seconds", "duration"}, is_timed ? Cell(fault.duration) : Cell()},
          {{"after", "after"}, fault.after},
          {{"count", "count"}, or_empty(fault.count)},
          {{"probability", "probability"}, Share{fault.probability}},
          {{"calls", "calls"}, armed.calls},
          {{"strikes", "strikes"}, armed.strikes},
          {{"state", "state"}, armed.is_spent() ? "spent" : "armed"},
          {{"unit", "unit"}, fault.unit ? Cell(std::uint64_t{*fault.unit} + 1) : Cell()}};
}

}  // namespace

Table fault_table(std::span<const ArmedFault> faults) {
  Table table{.name = {"faults", "Faults"}};
  for (const ArmedFault& armed : faults) {
    table.add_row(fault_row(armed));
  }
  return table;
}

std::string faults_answer(std::span<const ArmedFault> faults) {
  const auto armed = std::ranges::count(faults, false, &ArmedFault::is_spent);
  std::uint64_t strikes = 0;
  for (const ArmedFault& each : faults) {
    strikes += each.strikes;
  }
  return fmt::format(
      "{} armed.{}", armed == 0 ? "No fault is" : counted(armed, "fault is", "faults are"),
      strikes == 0 ? "" : fmt::format(" Those listed have struck {}.", counted(strikes, "time")));
}

std::string aim_text(const FaultAim& aim) {
  std::string text = aim.call.empty() ? "every call" : aim.call.text();
  if (!aim.mechanism.empty()) {
    text += " with " + aim.mechanism.text();
  }
  if (aim.names_a_key()) {
    text += " on the key";
    text += aim.key_label.empty() ? "" : " " + in_quotes(aim.key_label.text());
    text += aim.key_id.empty() ? "" : " with the id " + aim.key_id.text();
  }
  if (aim.process) {
    text += fmt::format(" in process {} and those that it starts", aim.process->id);
  }
  return text;
}

}  // namespace p11emu::clients
