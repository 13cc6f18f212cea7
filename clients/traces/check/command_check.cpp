#include "clients/traces/check/command_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/module/module.h"
#include "clients/process/environment.h"
#include "clients/traces/check/run_verdict.h"
#include "clients/traces/check/running/token_copy.h"
#include "clients/traces/p11_kit_config.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

using namespace std::chrono_literals;

// Without --timeout. A run on a device has no delays, so it takes about as long as the first.
constexpr Duration kFirstTimeout = 30min;
constexpr Duration kLeastLaterTimeout = 1min;
constexpr double kLaterTimeoutFactor = 5;

constexpr std::string_view kInsteadOfBackEnd =
    "record the program with 'p11emu run --backend MODULE --profile none --trace FILE', and use "
    "'p11emu check --trace FILE'";

// Each run has a profile, a trace and a delay of its own, so the user's need not even be valid.
Settings users_settings() {
  const Environment replaced({{"P11EMU_PROFILE", "none"}, {"P11EMU_DELAY", "off"}});
  Settings settings = read_settings();
  if (settings.backend) {
    throw std::runtime_error(
        fmt::format("{}: a backend cannot be copied for each run; remove that setting, or {}",
                    settings.back_end_origin, kInsteadOfBackEnd));
  }
  return settings;
}

bool logs_in_by_itself(const Profile& profile) {
  return !profile.behaviour.login.is_needed || profile.behaviour.login.so_makes_keys;
}

// Whether a program can work on it that does not work with no device.
bool offers_more_than_the_token(const Profile& profile) {
  return !profile.behaviour.vendor.empty() || logs_in_by_itself(profile);
}

class CommandCheck {
 public:
  CommandCheck(const CommandToCheck& command, std::vector<CheckedDevice> devices)
      : timeout_(command.timeout),
        settings_(users_settings()),
        trials_(command.words, settings_.token_dir, command.keep),
        check_{.subject = {{"program", "Program"}, command.words.front()},
               .devices = std::move(devices),
               .no_device = CheckedDevice{"none", settings_.profile}} {}

  Check run() && {
    const Trial first = run_first();
    const Trace& first_trace = *first.recording.trace;
    const bool tries_vendors = check_.calls > 0 && first.ending.status;
    const Duration limit =
        timeout_.value_or(kLeastLaterTimeout + first.ending.time * kLaterTimeoutFactor);
    std::size_t number = 0;
    for (CheckedDevice& device : check_.devices) {
      const std::string label =
          fmt::format("Checking {} ({} of {})", device.name, ++number, check_.devices.size());
      if (!check_.problem || (!must_stop_ && tries_vendors && device.is_named &&
                              offers_more_than_the_token(device.profile))) {
        judge_run(device, attempt(device.profile, limit, label, device.name), &first_trace);
        qualify(device);
      }
    }
    if (!check_.problem && std::ranges::any_of(check_.devices, failed_unrefused)) {
      try_again_with_no_device(limit);
      note(
          "The command runs once for each device, so it must be repeatable: its tokens are copied "
          "for each run, but its own files are not.");
    }
    return std::move(check_);
  }

 private:
  static bool failed_unrefused(const CheckedDevice& device) {
    return device.verdict == DeviceVerdict::kFails && device.judgement.refusals.empty();
  }

  void note(const std::string& sentence) {
    if (std::ranges::count(check_.notes, sentence) == 0) {
      check_.notes.push_back(sentence);
    }
  }

  Trial run_first() {
    const TokenTimes before = token_times(settings_.token_dir);
    Trial trial = attempt(settings_.profile, timeout_.value_or(kFirstTimeout),
                          "Running with no device", "none");
    judge_run(*check_.no_device, trial, nullptr);
    check_.calls = calls_of_the_program(trial.recording.trace->index());
    check_.findings = find_mistakes(trial.recording);
    // A process that has lost its environment finds the user's tokens, and leaves no trace.
    if (!must_stop_ && !before.empty() && token_times(settings_.token_dir) != before) {
      must_stop_ = true;
      check_.problem = fmt::format(
          "your own tokens in {} changed while the command ran, so it was not run again; unless "
          "another program did that, let all its processes keep the variables P11EMU_*",
          settings_.token_dir.string());
    }
    if (must_stop_) {
      return trial;
    }
    if (check_.calls == 0) {
      check_.problem = fmt::format("no call was seen: the program {}, and never loaded the module",
                                   trial.ending.text());
      note(fmt::format(
          "The program must load {}, which it finds in $P11EMU_MODULE, and must keep the "
          "P11EMU_TRACE that it is given. Tools such as sudo and tox remove such variables.",
          own_module_path().string()));
    } else if (!trial.ending.passed()) {
      check_.problem = "the program fails with no device: " + check_.no_device->reason;
      if (!trials_.has_tokens()) {
        note(fmt::format(
            "There is no token in {}. If the program needs one, use 'p11emu token init'.",
            settings_.token_dir.string()));
      }
    }
    return trial;
  }

  Trial attempt(const Profile& profile, Duration limit, const std::string& label,
                const std::string& name) {
    Trial trial = trials_.run(profile, limit, label, name);
    if (trial.ending.left_processes) {
      note("The command left processes running. They were ended after each run.");
    }
    for (const TracedProcess& process : trial.recording.trace->index().processes) {
      watch_for_uncopied_token(process, trial);
    }
    return trial;
  }

  void watch_for_uncopied_token(const TracedProcess& process, const Trial& trial) {
    std::error_code missing;
    if (process.wraps_module) {
      must_stop_ = true;
      check_.problem =
          fmt::format("the command set a backend itself, which cannot be copied for each run; {}",
                      kInsteadOfBackEnd);
    } else if (trials_.has_tokens() &&
               equivalent(settings_.token_dir, process.token_dir, missing)) {
      must_stop_ = true;
      check_.problem = fmt::format(
          "the command went to your own tokens in {}, and was not run again; let it keep the "
          "P11EMU_TOKEN_DIR that it is given",
          settings_.token_dir.string());
    } else if (!process.token_dir.empty() && process.token_dir != trial.token_dir) {
      note("The command chose a token folder itself, which is not copied for each run.");
    }
  }

  void qualify(CheckedDevice& device) const {
    if (must_stop_) {
      device.conclude(DeviceVerdict::kUnknown, "it did not keep to the copy of the tokens");
    }
    if (device.verdict != DeviceVerdict::kFails) {
      return;
    }
    if (check_.problem) {
      device.conclude(DeviceVerdict::kUnknown, device.reason + "; it fails with no device too");
    }
    if (logs_in_by_itself(device.profile) && !settings_.pin && device.judgement.refusals.empty()) {
      device.notes.push_back(fmt::format(
          "{} To imitate that, the module needs the token's PIN in P11EMU_PIN, which is not set.",
          device.profile.behaviour.login.is_needed ? "This device's security officer makes keys."
                                                   : "This device needs no login."));
    }
  }

  // A failure that no refusal explains may come from what an earlier run left behind.
  void try_again_with_no_device(Duration limit) {
    const Trial again =
        attempt(settings_.profile, limit, "Running with no device again", "none-again");
    if (again.ending.passed()) {
      return;
    }
    check_.problem = fmt::format(
        "the command is not repeatable: it passed with no device, and then {} with none",
        again.ending.text());
    for (CheckedDevice& device : check_.devices) {
      if (device.verdict == DeviceVerdict::kFails) {
        device.conclude(DeviceVerdict::kUnknown, device.reason + "; it is not repeatable");
      }
    }
  }

  std::optional<Duration> timeout_;
  Settings settings_;
  Trials trials_;
  Check check_;
  // Whether a further run could harm something that is no copy.
  bool must_stop_ = false;
};

}  // namespace

Check check_by_running(const CommandToCheck& command, std::vector<CheckedDevice> devices) {
  std::optional<P11KitConfig> p11_kit;
  CommandCheck check(command, std::move(devices));
  if (command.p11_kit) {
    p11_kit.emplace(own_module_path());
  }
  return std::move(check).run();
}

}  // namespace p11emu::clients
