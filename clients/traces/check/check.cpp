#include "clients/traces/check/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "clients/traces/wording.h"
#include "common/cryptoki/names.h"
#include "emulator/config/profile_reader.h"

namespace p11emu::clients {
namespace {

std::uint64_t calls_in(const std::vector<Judgement::Objection>& objections) {
  std::uint64_t calls = 0;
  for (const Judgement::Objection& objection : objections) {
    calls += objection.count;
  }
  return calls;
}

std::vector<CheckedDevice> shipped_devices() {
  std::vector<std::string_view> names = shipped_profile_names();
  // A variant's name starts with its original's.
  std::ranges::sort(names);
  std::vector<CheckedDevice> devices;
  for (const std::string_view name : names) {
    Profile profile = load_profile(name);
    const bool is_variant =
        !devices.empty() && devices.back().profile.behaviour == profile.behaviour;
    if (!profile.behaviour.rules.empty() && !is_variant) {
      devices.push_back({std::string(name), std::move(profile)});
    }
  }
  return devices;
}

// Profiles that have only times keep the token's later additions off their devices. That says
// nothing of the calls that are left.
Profile without_assumed_lacks(Profile profile) {
  rules::MechanismList& list = profile.behaviour.mechanisms;
  if (list.provenance.known == rules::Known::kAssumed && !list.is_complete &&
      std::ranges::all_of(list.entries, [](const auto& entry) { return entry.second.uses == 0; })) {
    list = {};
  }
  if (rules::Identity& identity = profile.behaviour.identity;
      identity.provenance.known == rules::Known::kAssumed && identity.has_version_3()) {
    identity.cryptoki.reset();
  }
  for (const Algorithm algorithm : Algorithm::all()) {
    if (algorithm.is_a("post-quantum")) {
      profile.algorithms[algorithm.index()].supported = true;
    }
  }
  return profile;
}

}  // namespace

bool CheckedDevice::has_facts() const {
  return rules::has_behaviour(without_assumed_lacks(profile)) || !profile.has_device();
}

void CheckedDevice::conclude(DeviceVerdict found, std::string why) {
  verdict = found;
  reason = std::move(why);
}

void CheckedDevice::conclude_unless_in_doubt(const std::vector<std::string>& flaws) {
  using enum DeviceVerdict;
  const auto& unjudged = judgement.unjudged;
  const auto no_facts = std::ranges::find(unjudged, CKR_OK, &Judgement::Objection::code);
  if (!has_facts()) {
    conclude(kUnknown, "the profile says nothing of what the device refuses");
  } else if (no_facts != unjudged.end()) {
    conclude(kUnknown,
             "the profile has no facts on " +
                 (no_facts->mechanism
                      ? "this use of " + profile.behaviour.name_of("CKM", *no_facts->mechanism)
                      : "this use of " + function_name(no_facts->function)));
  } else if (!unjudged.empty()) {
    conclude(kUnknown, fmt::format("the trace lacks the evidence to judge {}",
                                   calls_text(calls_in(unjudged))));
  } else if (judgement.never_done > 0) {
    conclude(kUnknown, fmt::format("the traced device refused {} that this one may accept",
                                   calls_text(judgement.never_done)));
  } else if (!flaws.empty()) {
    conclude(kUnknown, "the trace " + flaws.front());
  } else if (!judgement.refusals.empty()) {
    conclude(kRuns, fmt::format("it passed, although the device refused {}",
                                calls_text(calls_in(judgement.refusals))));
  } else {
    conclude(kRuns, "nothing was refused");
  }
}

std::optional<std::string> Check::failure() const {
  std::vector<std::string> short_of_it;
  for (const CheckedDevice& device : devices) {
    if (device.is_named && device.verdict != DeviceVerdict::kRuns) {
      short_of_it.push_back(
          fmt::format("on {} is \"{}\"", device.name, verdict_word(device.verdict)));
    }
  }
  // A program for one vendor may well fail with no device, and run on the one that was named.
  if (problem && (!short_of_it.empty() || !devices.front().is_named)) {
    return problem;
  }
  if (short_of_it.empty()) {
    return std::nullopt;
  }
  return fmt::format("the verdict {}", fmt::join(short_of_it, ", and "));
}

std::string_view verdict_word(DeviceVerdict verdict) {
  constexpr std::array kWords = {"runs", "fails", "unknown"};
  return kWords.at(static_cast<std::size_t>(verdict));
}

std::vector<CheckedDevice> devices_to_check(const std::vector<std::string>& names) {
  std::vector<CheckedDevice> devices;
  for (const std::string& name : names) {
    if (std::ranges::count(devices, name, &CheckedDevice::name) == 0) {
      devices.push_back({name, load_profile(name), /*is_named=*/true});
    }
  }
  return names.empty() ? shipped_devices() : devices;
}

std::uint64_t calls_of_the_program(const TraceIndex& index) {
  std::uint64_t calls = 0;
  for (const TracedThread& thread : index.threads) {
    calls += is_of_the_program(index.processes[thread.process]) ? thread.calls : 0;
  }
  return calls;
}

}  // namespace p11emu::clients
