#include <fmt/format.h>

#include <memory>

#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/manage/devices/device_choice.h"
#include "clients/manage/devices/fault_keeper.h"
#include "clients/manage/devices/fault_list.h"
#include "common/text/quantity.h"
#include "common/text/text.h"
#include "emulator/clock.h"
#include "emulator/config/fault_request.h"
#include "emulator/config/profile_reader.h"
#include "emulator/shared/processes.h"

namespace p11emu::clients {
namespace {

// Shared by `fault` and its subcommands, so that the device may be named before or after them.
struct FaultSettings {
  DeviceChoice device;
  Fault fault;
  std::optional<Duration> duration;
  // Whether any option was given that only an armed fault can use.
  bool is_about_calls = false;
};
using SharedSettings = std::shared_ptr<FaultSettings>;

// Does something to the device, and says what.
using FaultAction = std::function<std::string(RunningDevice&, Instant now)>;

struct Effect {
  const char* name;
  FaultEffect effect;
  const char* summary;
  const char* example;
  const char* code_help;
  // Null if it has no duration.
  const char* duration_help;
  // What is said after it has struck at once, without a full stop. Null if it can only be armed.
  const char* struck;
};

constexpr auto kEffects = std::to_array<Effect>({
    {"reset", FaultEffect::kReset, "End all sessions, logins and session objects", "--duration 2s",
     "What the struck call returns (default: CKR_DEVICE_ERROR)",
     "How long the device stays down (default: it is back at once)", "The device was reset"},
    {"unplug", FaultEffect::kUnplug, "Remove the device from its slot, as if it were unplugged",
     "--call C_Sign --after 100 --count 1",
     "What the struck call returns (default: CKR_DEVICE_REMOVED)",
     "How long the device stays away (default: until 'fault plug')", "The device was unplugged"},
    {"logout", FaultEffect::kLogout, "End the login, and leave the sessions open",
     "--call C_Sign --key-label server --count 1",
     "What the struck call returns (default: CKR_USER_NOT_LOGGED_IN)", nullptr,
     "The logins were ended"},
    {"error", FaultEffect::kError, "Make calls fail",
     "--call C_Sign --code CKR_DEVICE_MEMORY --count 3",
     "What the calls return (default: CKR_DEVICE_ERROR)", nullptr, nullptr},
    {"stall", FaultEffect::kStall, "Make calls hang", "--call 'C_Find*' --duration 5s",
     "What the call returns after the stall (default: it goes on as usual)",
     "How long each call hangs (default: until 'fault clear')", nullptr},
});

double parse_probability(const std::string& text) {
  const double probability = plain_number(text).value_or(-1);
  if (probability < 0 || probability > 1) {
    throw UsageError(fmt::format("expected a number from 0 to 1, found {}", in_quotes(text)));
  }
  return probability;
}

Option unit_option(FaultSettings& settings, const std::string& help) {
  return {"--unit", "N", help, [&settings](const std::string& text) {
            settings.fault.unit = static_cast<UnitId>(parse_count(text, 1, kMaxUnits) - 1);
          }};
}

std::vector<Option> effect_options(const Effect& effect, FaultSettings& settings) {
  using Text = const std::string&;
  Fault& fault = settings.fault;
  const auto about_calls = [&settings](const std::function<void(Text)>& store) {
    return [&settings, store](Text text) {
      store(text);
      settings.is_about_calls = true;
    };
  };
  std::vector<Option> options = {
      {"--call", "GLOB",
       effect.struck == nullptr ? "The functions to strike, such as C_Sign (default: all)"
                                : "Strike when this function is called, rather than at once",
       [&](Text glob) { aim_at_calls(fault.aim, glob); }},
      {"--mechanism", "CKM", "Strike only calls that use this mechanism, such as CKM_ECDSA",
       [&](Text glob) { aim_at_mechanisms(fault.aim, glob); }},
      {"--key-label", "LABEL", "Strike only calls that use a key with this label",
       [&](Text label) { aim_at_label(fault.aim, label); }},
      {"--key-id", "HEX", "Strike only calls that use a key with this id",
       [&](Text id) { aim_at_id(fault.aim, id); }},
      {"--code", "CKR", effect.code_help,
       about_calls([&](Text code) { fault.code = parse_error_code(code); })},
      {"--after", "N", "Let this many matching calls pass first (default: 0)",
       about_calls([&](Text count) { fault.after = parse_whole_number(count); })},
      {"--count", "N", "Strike this many times (default: until 'fault clear')",
       about_calls([&](Text count) { fault.count = parse_count(count, 1, INT64_MAX); })},
      {"--probability", "P",
       "Strike a matching call with this probability, from 0 to 1 (default: 1)",
       about_calls([&](Text share) { fault.probability = parse_probability(share); })},
  };
  if (effect.duration_help != nullptr) {
    options.push_back({"--duration", "TIME", effect.duration_help,
                       [&](Text time) { settings.duration = parse_lasting(time); }});
  }
  if (Fault{.effect = effect.effect}.is_outage()) {
    options.push_back(unit_option(
        settings, "Take out only this unit of a cluster, counted from 1; sessions stay open"));
  }
  if (effect.struck == nullptr) {
    options.push_back(
        {"--keep-state", "",
         "Only return the code: keep the login, session or handle that it says is gone",
         [&](Text /*flag*/) { fault.keeps_state = true; }});
  }
  return options;
}

std::vector<Option> shared_options(FaultSettings& settings) {
  std::vector<Option> options = device_options(settings.device);
  options.push_back({"--process", "ID", "Affect only this process and those that it starts",
                     [&settings](const std::string& text) {
                       const auto id = static_cast<std::uint32_t>(parse_count(text, 1, INT32_MAX));
                       // One that has ended has no faults, which is no error for `clear`.
                       settings.fault.aim.process = find_process(id).value_or(ProcessId{id});
                     }});
  return options;
}

std::string for_whom(const RunningDevice::Owner& owner) {
  return owner ? fmt::format(" for process {}", owner->id) : "";
}

void require_room(bool had_room) {
  if (!had_room) {
    throw std::runtime_error(fmt::format(
        "the device holds {} faults, its limit: run 'p11emu fault clear'", 2 * kMaxFaults));
  }
}

FaultAction action_for(const Effect& effect, const FaultSettings& settings) {
  Fault fault = settings.fault;
  const RunningDevice::Owner owner = fault.aim.process;
  if (owner && !find_process(owner->id)) {
    throw std::runtime_error(fmt::format("--process: no process has the id {}", owner->id));
  }
  fault.effect = effect.effect;
  fault.duration = settings.duration.value_or(
      Duration(effect.effect == FaultEffect::kStall ? std::numeric_limits<double>::infinity() : 0));
  if (effect.struck != nullptr && fault.aim.call.empty() && !fault.aim.names_a_use()) {
    if (settings.is_about_calls) {
      throw UsageError(fmt::format(
          "--code, --after, --count and --probability need --call, a mechanism or a key: without "
          "one, 'fault {}' strikes at once",
          effect.name));
    }
    return [fault, &effect](RunningDevice& device, Instant now) {
      require_room(device.strike(fault, now));
      if (fault.unit) {
        return fmt::format("Unit {} was taken out.", *fault.unit + 1);
      }
      return effect.struck + for_whom(fault.aim.process) + ".";
    };
  }
  try {
    fault = completed(fault);
  } catch (const BadQuantity& bad) {
    throw UsageError(bad.what());
  }
  return [fault, &effect](RunningDevice& device, Instant now) {
    require_room(device.arm(fault, now));
    return fmt::format("The {}{} is armed for {}{}.", effect.name,
                       fault.unit ? fmt::format(" of unit {}", *fault.unit + 1) : "",
                       aim_text(fault.aim), fault.count ? "" : ", until 'p11emu fault clear'");
  };
}

// Without an action, it lists the faults.
Report act(RunningDevice& device, const RunningDevice::Owner& owner, const std::string& name,
           const FaultAction& action) {
  const Instant now = RealClock().now();
  Report report{.name = {"fault", "Fault"}};
  if (action) {
    report.findings = {action(device, now)};
  }
  const std::vector<ArmedFault> faults = device.faults_of(owner, now);
  const std::uint64_t armed = std::ranges::count(faults, false, &ArmedFault::is_spent);
  const DeviceSnapshot snapshot = device.snapshot(now, Duration::zero());
  report.facts = {{{"action", ""}, name},
                  {{"profile", "Profile"}, snapshot.profile_name},
                  {{"condition", "Condition"}, condition_name(device.condition_for(owner, now))},
                  {{"armed_faults", "Faults armed"}, armed},
                  {{"units_out", snapshot.units_out.size() > 1 ? "Units out" : ""},
                   static_cast<std::uint64_t>(std::ranges::count(snapshot.units_out, true))}};
  if (!action) {
    report.tables = {fault_table(faults)};
    report.findings = {faults_answer(faults)};
  }
  return report;
}

void run_on_device(const FaultSettings& settings, const std::string& name,
                   const FaultAction& action, const Output& output) {
  const std::optional<UnitId> unit = settings.fault.unit;
  if (unit && settings.fault.aim.process) {
    throw UsageError("a unit is out for every process: leave out --unit or --process");
  }
  if (const RunningDevice::Owner& owner = settings.fault.aim.process) {
    // The command makes no calls, so it has no use for the device's own profile.
    const Profile unused;
    RealClock clock;
    Attachment device(join_device(settings.device), unused, clock);
    output.write(act(device, owner, name, action));
    keep_device_running(device, *owner);
    return;
  }
  const auto device = RunningDevice::watch(find_running_device(settings.device));
  if (!device) {
    throw std::runtime_error("the device has just stopped");
  }
  if (unit && *unit >= device->units()) {
    throw std::runtime_error(
        fmt::format("--unit: there is no unit {}; the device's cluster.units is {}", *unit + 1,
                    device->units()));
  }
  output.write(act(*device, std::nullopt, name, action));
}

// The action is made once the options have been read.
Command subcommand(const SharedSettings& settings, Command command,
                   const std::function<FaultAction(const FaultSettings&)>& make_action) {
  std::ranges::move(shared_options(*settings), std::back_inserter(command.options));
  command.run = [settings, make_action, name = command.name](const Output& output) {
    run_on_device(*settings, name, make_action(*settings), output);
    return kExitSuccess;
  };
  return command;
}

FaultAction plugging(const FaultSettings& settings) {
  if (const std::optional<UnitId> unit = settings.fault.unit) {
    return [unit = *unit](RunningDevice& device, Instant now) {
      device.plug_unit(unit, now);
      return fmt::format("Unit {} is back.", unit + 1);
    };
  }
  return [owner = settings.fault.aim.process](RunningDevice& device, Instant now) {
    device.plug(owner, now);
    return fmt::format("The device is plugged in{}.", for_whom(owner));
  };
}

FaultAction clearing(const FaultSettings& settings) {
  return [owner = settings.fault.aim.process](RunningDevice& device, Instant now) {
    device.clear_faults(owner, now);
    return fmt::format("All faults{} are cleared.", for_whom(owner));
  };
}

}  // namespace

Command fault_command() {
  const auto settings = std::make_shared<FaultSettings>();
  Command command{
      .name = "fault",
      .summary = "Inject a fault into a running device: an error, a stall, a reset and more",
      .example = "p11emu fault reset",
      .options = shared_options(*settings)};
  for (const Effect& effect : kEffects) {
    command.subcommands.push_back(
        subcommand(settings,
                   {effect.name, effect.summary,
                    fmt::format("p11emu fault {} {}", effect.name, effect.example),
                    effect_options(effect, *settings)},
                   [&effect](const FaultSettings& given) { return action_for(effect, given); }));
  }
  command.subcommands.push_back(subcommand(
      settings,
      {"plug",
       "Bring the device back",
       "p11emu fault plug",
       {unit_option(*settings, "Bring back only this unit of a cluster, counted from 1")}},
      plugging));
  command.subcommands.push_back(
      subcommand(settings,
                 {"clear", "Disarm every fault, free stalled calls and bring the device back",
                  "p11emu fault clear"},
                 clearing));
  command.subcommands.push_back(subcommand(
      settings, {"list", "Show the faults, and how often each has struck", "p11emu fault list"},
      [](const FaultSettings& /*given*/) { return FaultAction(); }));
  return command;
}

}  // namespace p11emu::clients
