// What `p11emu check` finds out. docs/checking.md gives the verdicts their meaning.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/traces/check/running/repeated_command.h"
#include "clients/traces/findings/findings.h"
#include "emulator/judging/judgement.h"

namespace p11emu::clients {

enum class DeviceVerdict { kRuns, kFails, kUnknown };

// A rule by which a device changes or ignores calls without telling the program.
struct SilentChange {
  // The first that it is about.
  Function function{};
  rules::Rule rule;
};

struct CheckedDevice {
  // As the user gave it.
  std::string name;
  Profile profile;
  // Whether the user asked for it, so that its verdict decides the exit status.
  bool is_named = false;

  DeviceVerdict verdict = DeviceVerdict::kUnknown;
  // What the verdict rests on, as a clause.
  std::string reason;
  // Of the given trace, or of the command's run on this device.
  Judgement judgement;

  // The rest is set only by a run of a command.
  std::optional<CommandEnding> ending;
  std::string last_call;
  // What the device would make of the run with no device, which may have gone further.
  Judgement foreseen;
  std::vector<SilentChange> changes;
  std::vector<std::string> notes;

  // Whether the profile says anything of what the device refuses.
  [[nodiscard]] bool has_facts() const;
  void conclude(DeviceVerdict found, std::string why);
  // For a program that came to its end, with the calls in `judgement` and these flaws in their
  // trace.
  void conclude_unless_in_doubt(const std::vector<std::string>& flaws);
};

struct Check {
  // The trace, or the command's first word: the others may hold a PIN.
  Fact subject;
  std::vector<CheckedDevice> devices;
  // The command's first run.
  std::optional<CheckedDevice> no_device;
  std::uint64_t calls = 0;
  // Why devices could not be checked, as a clause.
  std::optional<std::string> problem;
  Findings findings;
  std::vector<std::string> notes;

  // Why the exit status is 1, if it is.
  [[nodiscard]] std::optional<std::string> failure() const;
};

std::string_view verdict_word(DeviceVerdict verdict);

// Those that are named, or else each shipped one that has rules, without the variants that differ
// only in their times.
std::vector<CheckedDevice> devices_to_check(const std::vector<std::string>& names);

std::uint64_t calls_of_the_program(const TraceIndex& index);

}  // namespace p11emu::clients
