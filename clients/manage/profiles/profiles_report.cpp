#include "clients/manage/profiles/profiles_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "clients/manage/profiles/behaviour_report.h"
#include "common/text/phrases.h"
#include "emulator/breakdown.h"
#include "emulator/config/profile_reader.h"
#include "emulator/judging/algorithm_refusal.h"
#include "emulator/unpriced.h"

namespace p11emu::clients {
namespace {

constexpr ByteCount kShort = 32_B;
// The longest TLS record.
constexpr ByteCount kLong = 16_B * 1024;

struct Headline {
  const char* key;
  const char* label;
  Algorithm algorithm;
  ByteCount size;
  Cell (*figure)(Duration time);
  // With as many callers as keep the device busy, in place of one.
  bool at_peak = false;
};

Cell as_time(Duration time) { return time; }
Cell as_throughput(Duration time) {
  return ByteRate{static_cast<double>(kLong.count()) / to_seconds(time)};
}
Cell as_rate(Duration time) { return 1 / to_seconds(time); }

constexpr auto kHeadlines = std::to_array<Headline>({
    {"short_hash_seconds", "short hash", "sha256", kShort, as_time},
    {"sha256_bytes_per_second", "SHA-256", "sha256", kLong, as_throughput},
    {"aes_bytes_per_second", "AES", "aes-128-cbc", kLong, as_throughput},
    {"des3_bytes_per_second", "3DES", "des3-cbc", kLong, as_throughput},
    {"rsa_signatures_per_second", "RSA/s", "rsa-private", kShort, as_rate},
    {"peak_rsa_signatures_per_second", "at peak", "rsa-private", kShort, as_rate, true},
    {"ecdsa_signatures_per_second", "ECDSA/s", "ecdsa-sign", kShort, as_rate},
    {"peak_ecdsa_signatures_per_second", "at peak", "ecdsa-sign", kShort, as_rate, true},
});

// The time between results when the engines, the bus, the queue or the rate limit is full. Zero if
// the device takes no part.
Duration peak_interval(const Profile& profile, const Breakdown& cost, Algorithm algorithm) {
  if (profile[algorithm].on_host()) {
    return {};
  }
  const Duration service = (cost.setup + cost.per_op + cost.stream + cost.correction) *
                           mean_factor(profile[algorithm].spread);
  const double holding = 1 - profile[algorithm].overlap;
  return std::max(
             {service * holding / profile.engines[*profile[algorithm].engine].count, cost.bus,
              (service + cost.round_trip) / profile.device.queue_depth.value_or(kMaxQueueDepth),
              profile.device.arrival_interval * static_cast<double>(cost.requests)}) /
         profile.cluster.units;
}

Cell headline_of(const rules::Rulebook& rulebook, const Headline& headline) {
  const Profile& profile = rulebook.profile();
  const auto calls = single_part_calls(headline.algorithm, headline.size);
  const Breakdown cost = break_down(profile, calls);
  // With only the driver's charge for a call, the host sets the pace.
  if (UnpricedWork().note(profile, calls.back()) || cost.total() == cost.driver_call ||
      refusal_of_algorithm(rulebook, calls.back()) != nullptr) {
    return {};
  }
  const Duration time = headline.at_peak
                            ? peak_interval(profile, cost, calls.back().operation.algorithm)
                            : cost.total();
  return time > Duration::zero() ? headline.figure(time) : Cell();
}

std::string shipped_answer(const std::vector<Profile>& profiles) {
  return fmt::format(
      "{} profiles are shipped, and {} of them have rules for what the device refuses. "
      "'p11emu profiles NAME' shows what one offers and refuses.",
      profiles.size(), std::ranges::count_if(profiles, [](const Profile& profile) {
        return !profile.behaviour.rules.empty();
      }));
}

std::string profile_answer(const rules::Rulebook& rulebook) {
  const Profile& profile = rulebook.profile();
  const std::size_t rule_count = rulebook.rules().size();
  return fmt::format("{} is a valid profile{}{}{}{}", profile.name,
                     rule_count == 0 ? "" : ", with " + counted(rule_count, "rule"),
                     profile.description.empty() ? "" : ": ", profile.description,
                     profile.description.ends_with('.') ? "" : ".");
}

}  // namespace

Report describe_profiles(const std::vector<std::string>& named) {
  Report report{.name = {"profiles", "Profiles"}};
  Table& table =
      report.tables.emplace_back(Table{{"profiles", "Headline rates"}, {{"name", "name"}}});
  for (const Headline& headline : kHeadlines) {
    table.columns.push_back({headline.key, headline.label});
  }
  table.columns.insert(table.columns.end(), {{"description", "description"}, {"source", ""}});

  std::vector<Profile> profiles;
  const auto shipped = shipped_profile_names();
  for (const std::string& name :
       named.empty() ? std::vector<std::string>(shipped.begin(), shipped.end()) : named) {
    const Profile& profile = profiles.emplace_back(load_profile(name));
    const rules::Rulebook rulebook(profile);
    auto& row = table.rows.emplace_back(1, profile.name);
    for (const Headline& headline : kHeadlines) {
      row.push_back(headline_of(rulebook, headline));
    }
    row.insert(row.end(), {profile.description, profile.source});
    if (!named.empty()) {
      report.findings.push_back(profile_answer(rulebook));
    }
  }
  if (named.empty()) {
    report.findings = {shipped_answer(profiles)};
  } else {
    add_behaviour(report, profiles);
  }
  report.notes.push_back(fmt::format(
      "A short hash is SHA-256 of {}, throughputs are at {}, and signatures are RSA-2048 and "
      "P-256. All but the peaks are for one caller. No figure means that the device refuses the "
      "work, or that the profile gives no time for it.",
      cell_text(kShort), cell_text(kLong)));
  for (const Profile& profile : profiles) {
    if (!named.empty() && !profile.source.empty()) {
      report.notes.push_back(fmt::format("The source of {}: {}", profile.name, profile.source));
    }
  }
  return report;
}

}  // namespace p11emu::clients
