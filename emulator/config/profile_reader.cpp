#include "emulator/config/profile_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "common/text/text.h"
#include "emulator/cluster.h"
#include "emulator/config/profile_sections.h"
#include "emulator/rules/reading/behaviour_reader.h"

namespace p11emu {
namespace {

namespace fs = std::filesystem;
using Value = const TomlValue&;

constexpr std::int64_t kProfileFormat = 1;
constexpr std::size_t kLongestChain = 32;

struct Shipped {
  std::string_view name;
  std::string_view text;
};

constexpr auto kShipped = std::to_array<Shipped>({
#include "shipped_profiles.inc"
});

// A shell takes quotes away, so text gets them back.
std::string as_toml(const Override& change) {
  std::string key(trimmed(change.key));
  for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 3)) {
    key.replace(dot, 1, "'.'");
  }
  const std::string_view value = trimmed(change.value);
  double number = 0;
  const bool is_bare =
      value == "true" || value == "false" || value.starts_with('{') || value.starts_with('[') ||
      value.starts_with('"') ||
      (!value.empty() && std::from_chars(value.begin(), value.end(), number).ptr == value.end());
  return fmt::format("'{0}' = {2}{1}{2}", key, value, is_bare ? "" : "'");
}

bool has_any_key(Value table, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(table.members(), [&](Value member) {
    return std::ranges::count(keys, canonical(member.key())) > 0;
  });
}

std::string no_such_profile(std::string_view name, const fs::path& path) {
  constexpr std::string_view kLister = "'p11emu profiles' lists";
  if (name.find('/') != std::string_view::npos || lower_case(name).ends_with(".toml")) {
    return fmt::format("there is no profile file {}; {} the shipped profiles",
                       in_quotes(path.string()), kLister);
  }
  if (std::error_code unknown; fs::exists(path.string() + ".toml", unknown)) {
    return fmt::format("unknown profile {}; for the file, write {}", in_quotes(name),
                       in_quotes(fmt::format("{}.toml", name)));
  }
  const std::vector<std::string_view> shipped = shipped_profile_names();
  return fmt::format("unknown profile {}; the nearest is {}, and {} them all", in_quotes(name),
                     nearest_name(name, {shipped.begin(), shipped.end()}), kLister);
}

class ProfileReader {
 public:
  // `referrer` is the `extends` that names this profile, if any.
  void read(std::string_view name, const fs::path& folder, const TomlValue* referrer) {
    const auto* shipped = std::ranges::find(kShipped, lower_case(trimmed(name)), &Shipped::name);
    if (shipped != kShipped.end()) {
      read_text(shipped->text, std::string(shipped->name));
      has_shipped_cluster_ = profile_.cluster.units > 1;
      return;
    }
    const fs::path path = folder / name;
    std::error_code error;
    if (name.empty() || (!fs::exists(path, error) && !error)) {
      refuse(referrer, no_such_profile(name, path));
    }
    if (std::ranges::any_of(
            chain_, [&](const fs::path& seen) { return fs::equivalent(seen, path, error); })) {
      refuse(referrer, fmt::format("{} extends itself", path.string()));
    }
    if (chain_.size() == kLongestChain) {
      refuse(referrer, fmt::format("expected a chain of at most {} files", kLongestChain));
    }
    chain_.push_back(path);
    read_keys(TomlValue::read_file(path), path.parent_path());
    profile_.name = path.string();
  }

  void read_text(std::string_view text, const std::string& name) {
    read_keys(TomlValue::parse(text, name), {});
    profile_.name = name;
  }

  void apply(const Override& change) {
    const TomlValue line = TomlValue::parse(as_toml(change), "the command line");
    for (Value member : line.members()) {
      if (!member.is_table()) {
        member.fail("expected a key inside a table, such as bus.bandwidth");
      }
    }
    const auto calls_before = profile_.calls;
    read_keys(line, {});
    for (Value section : line.members()) {
      note_given(section);
    }
    // Their keys may be patterns.
    for (const auto& [function, cost] : profile_.calls) {
      if (!calls_before.contains(function) || calls_before.at(function) != cost) {
        profile_.given.insert("calls." + function_name(function));
      }
    }
  }

  Profile finish() && {
    profile_.algorithms = algorithms_.resolve(profile_.engines);
    check_cluster();
    return std::move(profile_);
  }

 private:
  [[noreturn]] static void refuse(const TomlValue* referrer, const std::string& problem) {
    if (referrer != nullptr) {
      referrer->fail(problem);
    }
    throw UnknownProfile(problem);
  }

  void read_keys(Value file, const fs::path& folder) {
    file.check_format(kProfileFormat);
    profile_.fingerprint = std::rotl(profile_.fingerprint, 1) ^ file.fingerprint();
    file.read({
        {"format", [](Value /*checked*/) {}},
        {"extends", [&](Value v) { read(v.text(), folder, &v); }},
        {"description", [&](Value v) { profile_.description = v.text(); }},
        {"source", [&](Value v) { profile_.source = v.text(); }},
        {"cluster", [&](Value v) { change_cluster(v); }},
        {"driver", [&](Value v) { read_driver(v, profile_.driver); }},
        {"bus", [&](Value v) { change_bus(v); }},
        {"device", [&](Value v) { change_device(v); }},
        {"engines", [&](Value v) { change_engines(v); }},
        {"algorithms", [&](Value v) { change_algorithms(v); }},
        {"calls", [&](Value v) { read_calls(v, profile_.calls); }},
        {"timing", [&](Value v) { rules::read_timing(v, profile_.timing); }},
        {"ranges", [&](Value v) { read_ranges(v, profile_.ranges); }},
        {"inherit", [&](Value v) { behaviour_.read_inherit(v); }},
        {"drop", [&](Value v) { behaviour_.read_drop(v); }},
        {"sources", [&](Value v) { behaviour_.read_sources(v); }},
        {"vendor", [&](Value v) { behaviour_.read_vendor(v); }},
        {"faults",
         [&](Value v) {
           profile_.faults = read_faults(v, profile_.behaviour.vendor);
           faults_array_ = v;
         }},
        {"identity", [&](Value v) { behaviour_.read_identity(v); }},
        {"mechanisms", [&](Value v) { behaviour_.read_mechanisms(v); }},
        {"binding", [&](Value v) { behaviour_.read_binding(v); }},
        {"login", [&](Value v) { behaviour_.read_login(v); }},
        {"rules", [&](Value v) { behaviour_.read_rules(v); }},
    });
  }

  void note_given(Value section) {
    const std::string name = canonical(section.key());
    for (Value member : section.members()) {
      if (name != "algorithms") {
        profile_.given.insert(name + "." + canonical(member.key()));
        continue;
      }
      for (Value key : member.members()) {
        profile_.given.insert(fmt::format("algorithms.{}.{}",
                                          Algorithm::find(member.key()).value().name(),
                                          canonical(key.key())));
      }
    }
  }

  void change_cluster(Value table) {
    const std::uint32_t before = profile_.cluster.units;
    read_cluster(table, profile_.cluster);
    algorithms_.rescale(before, profile_.cluster.units, profile_.device.setup);
    cluster_table_ = table;
    has_shipped_cluster_ = false;
  }

  // Files that extend a shipped cluster and have no [cluster] may be older than clusters. What they
  // say of the engines, the bus or the queue is meant for the whole, which then is one device.
  void merge_shipped_cluster() {
    if (std::exchange(has_shipped_cluster_, false)) {
      for (EngineKind& kind : profile_.engines) {
        kind.count *= profile_.cluster.units;
      }
      profile_.cluster.units = 1;
      profile_.ranges.engines.reset();
      algorithms_.forget_scaling();
    }
  }

  // In these four, a figure that a file gives is no longer in doubt by the range that it inherits.

  void change_bus(Value table) {
    if (has_any_key(table, {"bandwidth", "burst_overhead"})) {
      merge_shipped_cluster();
    }
    if (has_any_key(table, {"round_trip"})) {
      profile_.ranges.round_trip.reset();
    }
    read_bus(table, profile_.bus);
  }

  void change_device(Value table) {
    if (has_any_key(table, {"queue_depth", "rate_limit"})) {
      merge_shipped_cluster();
    }
    read_device(table, profile_.device);
  }

  void change_engines(Value table) {
    merge_shipped_cluster();
    if (has_any_key(table, {"main"})) {
      profile_.ranges.engines.reset();
    }
    read_engines(table, profile_.engines);
  }

  void change_algorithms(Value tables) {
    algorithms_.read(tables);
    for (Value table : tables.members()) {
      if (has_any_key(table, {"per_op", "throughput"})) {
        profile_.ranges.algorithms.erase(Algorithm::find(table.key()).value());
      }
    }
  }

  void check_cluster() const {
    const std::uint32_t units = profile_.cluster.units;
    if (units > most_units(profile_)) {
      cluster_table_.fail(
          fmt::format("expected at most {} of these units: a cluster has at most {} engines, and "
                      "as many places in its queues",
                      most_units(profile_), kMaxInCluster));
    }
    for (const Fault& fault : profile_.faults) {
      if (fault.unit && *fault.unit >= units) {
        faults_array_.fail(
            fmt::format("a fault is for unit {}, but cluster.units is {}", *fault.unit + 1, units));
      }
    }
  }

  Profile profile_;
  // The units are a shipped profile's, and no file has had a [cluster] since.
  bool has_shipped_cluster_ = false;
  // The latest of each, for errors that only the whole chain of files can show.
  TomlValue cluster_table_;
  TomlValue faults_array_;
  AlgorithmTables algorithms_;
  rules::BehaviourReader behaviour_{profile_.behaviour};
  std::vector<fs::path> chain_;
};

}  // namespace

std::vector<std::string_view> shipped_profile_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(kShipped, std::back_inserter(names), &Shipped::name);
  std::ranges::sort(names);
  return names;
}

Profile parse_profile(std::string_view text, const std::string& name) {
  ProfileReader reader;
  reader.read_text(text, name);
  return std::move(reader).finish();
}

Profile load_profile(std::string_view name_or_path, const fs::path& folder,
                     std::span<const Override> overrides) {
  ProfileReader reader;
  reader.read(name_or_path, folder, nullptr);
  for (const Override& change : overrides) {
    reader.apply(change);
  }
  return std::move(reader).finish();
}

}  // namespace p11emu
