#include "clients/manage/devices/device_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "clients/cli/option_values.h"
#include "emulator/clock.h"
#include "emulator/config/profile_reader.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProfileVariable = "P11EMU_PROFILE";
constexpr std::string_view kHowToHaveADevice =
    "the profile \"none\" has no device; \"instant\" has one that takes no time";

struct Candidate {
  DeviceKey key;
  DeviceSnapshot snapshot;
};
using Candidates = std::vector<Candidate>;

struct Wanted {
  fs::path token_dir;
  // Empty if any device will do.
  std::string profile_name;
  // Known if the profile can still be read.
  std::optional<DeviceKey> key;
};

// A profile's file may have been edited, broken or removed since its device started.
Wanted read_wanted(const DeviceChoice& choice) {
  if (choice.profile) {
    setenv(kProfileVariable, choice.profile->c_str(), /*overwrite=*/1);
  }
  const char* variable = std::getenv(kProfileVariable);
  const std::string given = variable == nullptr ? "" : variable;
  try {
    const Settings settings = read_settings();
    if (settings.profile.has_device()) {
      return {settings.token_dir, settings.profile.name,
              device_key(settings.token_dir, settings.profile)};
    }
    if (!given.empty()) {
      throw std::runtime_error(std::string(kHowToHaveADevice));
    }
    return {settings.token_dir};
  } catch (const BadSetting&) {
    // If the profile was not at fault, this throws again.
    setenv(kProfileVariable, "none", /*overwrite=*/1);
    return {read_settings().token_dir, given};
  }
}

// The device knows its profile's path as its first process spelt it, from that one's folder.
bool has_name(const Candidate& candidate, const fs::path& wanted) {
  const fs::path running = candidate.snapshot.profile_name;
  std::error_code unreadable;
  return running.is_relative() ? running.filename() == wanted.filename()
                               : weakly_canonical(running, unreadable) ==
                                     weakly_canonical(absolute(wanted), unreadable);
}

bool has_process(const Candidate& candidate, std::uint64_t id) {
  return std::ranges::any_of(candidate.snapshot.processes, [id](const auto& process) {
    return static_cast<std::uint64_t>(process.id) == id;
  });
}

Candidates fitting(Candidates candidates, const Wanted& wanted, const DeviceChoice& choice) {
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return (choice.process && !has_process(candidate, *choice.process)) ||
           (!wanted.profile_name.empty() && candidate.key != wanted.key &&
            !has_name(candidate, wanted.profile_name));
  });
  const auto exact = std::ranges::find_if(
      candidates, [&](const Candidate& candidate) { return candidate.key == wanted.key; });
  return exact == candidates.end() ? candidates : Candidates{*exact};
}

std::string listed(const Candidates& candidates) {
  std::vector<std::string> names;
  for (const auto& [key, snapshot] : candidates) {
    names.push_back(
        fmt::format("\"{}\" (--pid {})", snapshot.profile_name, snapshot.processes.front().id));
  }
  std::ranges::sort(names);
  return fmt::format("{}", fmt::join(names, ", "));
}

// Throws the cause if the wanted device is out of reach, or all are.
Candidates within_reach(const Wanted& wanted) {
  Candidates running;
  std::exception_ptr out_of_reach;
  for (const DeviceKey key : running_devices(wanted.token_dir)) {
    try {
      if (auto snapshot = look_at({wanted.token_dir, key}, Duration::zero())) {
        running.push_back({key, std::move(*snapshot)});
      }
    } catch (const std::runtime_error&) {
      if (key == wanted.key) {
        throw;
      }
      out_of_reach = std::current_exception();
    }
  }
  if (running.empty() && out_of_reach) {
    std::rethrow_exception(out_of_reach);
  }
  return running;
}

DeviceAddress the_one(const Candidates& running, const Wanted& wanted, const DeviceChoice& choice) {
  if (running.empty()) {
    throw std::runtime_error(fmt::format(
        "no device is running for the tokens in {}: one runs only while a process has the module "
        "initialised, under 'p11emu run', or after 'p11emu fault --process' with a profile{}",
        wanted.token_dir.string(), wanted.key ? "" : fmt::format(", and {}", kHowToHaveADevice)));
  }
  const Candidates matching = fitting(running, wanted, choice);
  if (matching.empty()) {
    throw std::runtime_error(
        fmt::format("no running device matches the profile or --pid; the tokens in {} have {}",
                    wanted.token_dir.string(), listed(running)));
  }
  if (matching.size() > 1) {
    throw UsageError(
        fmt::format("choose a device with --profile or --pid: there are {}", listed(matching)));
  }
  return {wanted.token_dir, matching.front().key};
}

}  // namespace

std::vector<Option> device_options(DeviceChoice& choice) {
  return {{"--profile", "NAME",
           "Choose the device by its profile (default: P11EMU_PROFILE, else the only one running)",
           store_in(choice.profile)},
          {"--pid", "ID", "Choose the device by a process that is using it",
           [&choice](const std::string& id) { choice.process = parse_whole_number(id); }}};
}

DeviceAddress find_running_device(const DeviceChoice& choice) {
  const Wanted wanted = read_wanted(choice);
  return the_one(within_reach(wanted), wanted, choice);
}

DeviceLink join_device(const DeviceChoice& choice) {
  const Wanted wanted = read_wanted(choice);
  const Candidates running = within_reach(wanted);
  const bool may_start = wanted.key && !choice.process;
  if (!may_start || !fitting(running, wanted, choice).empty()) {
    const DeviceAddress address = the_one(running, wanted, choice);
    if (auto link = DeviceLink::join_running(address.token_dir, address.key)) {
      return std::move(*link);
    }
    if (!may_start) {
      throw std::runtime_error("the device has just stopped");
    }
  }
  return DeviceLink::join(wanted.token_dir, read_settings().profile, RealClock().now());
}

std::optional<DeviceSnapshot> look_at(const DeviceAddress& address, Duration window) {
  const auto device = RunningDevice::watch(address);
  if (!device) {
    return std::nullopt;
  }
  DeviceSnapshot snapshot = device->snapshot(RealClock().now(), window);
  // The last process may have left meanwhile.
  return snapshot.processes.empty() ? std::nullopt : std::optional(std::move(snapshot));
}

std::string condition_name(Condition condition) {
  constexpr std::array kNames = {"ready", "resetting", "unplugged"};
  return kNames.at(static_cast<std::size_t>(condition));
}

}  // namespace p11emu::clients
