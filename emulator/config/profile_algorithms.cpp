// `[algorithms.*]`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "common/text/text.h"
#include "emulator/breakdown.h"
#include "emulator/cluster.h"
#include "emulator/config/profile_schema.h"
#include "emulator/config/profile_sections.h"
#include "emulator/config/unknown_algorithm.h"

namespace p11emu {
namespace {

using Value = const TomlValue&;

// By the least and the mean times in mupq/pqm4's benchmarks, it is from 0.5 to 0.8. The rest
// expands the key and hashes the message.
constexpr double kUsualRoundsShare = 0.7;

Algorithm algorithm_named_by(Value table) {
  if (const auto algorithm = Algorithm::find(table.key())) {
    return *algorithm;
  }
  table.fail(unknown_algorithm(table.key()));
}

std::uint64_t size_in_key(Value point) {
  try {
    return parse_size(point.key()).count();
  } catch (const BadQuantity&) {
    point.fail("expected a size as the key, as in { 1024 = \"4ms\" }");
  }
}

std::string inline_table(const Curve& curve, std::string (*text_of)(Duration)) {
  std::vector<std::string> points;
  for (const auto& [at, duration] : curve) {
    points.push_back(fmt::format("{} = {}", at, text_of(duration)));
  }
  return fmt::format("{{ {} }}", fmt::join(points, ", "));
}

struct PerOp {
  Curve operator()(Value value) const {
    if (!value.is_table()) {
      return {{0, value.quantity(parse_duration)}};
    }
    Curve curve;
    for (Value point : value.members()) {
      const std::uint64_t bits = size_in_key(point);
      curve[bits] = point.quantity(parse_duration);
      if (bits == 0 || curve[bits] == Duration::zero()) {
        point.fail("expected a key size and a time above zero, for the power law to pass through");
      }
    }
    return curve;
  }
  static std::string text_of(const Curve& curve) {
    return curve.contains(0) ? toml_text(curve.at(0)) : inline_table(curve, toml_text);
  }
};

struct CorrectionTable {
  Curve operator()(Value table) const {
    Curve curve;
    for (Value point : table.members()) {
      curve[size_in_key(point)] = point.quantity(parse_signed_duration);
    }
    return curve;
  }
  // In whole nanoseconds: there may be thousands, and a file may have only so many dots.
  static std::string text_of(const Curve& curve) {
    return inline_table(
        curve, [](Duration each) { return fmt::format("\"{}ns\"", std::llround(each.count())); });
  }
};

struct ScalingTable {
  Scaling operator()(Value table) const {
    Scaling scaling;
    for (Value point : table.members()) {
      const double units = plain_number(point.key()).value_or(0);
      if (!(units >= 2 && units <= kMaxUnits) || units != std::floor(units)) {
        point.fail(fmt::format("expected 2 to {} units as the key, as in {{ 6 = 5 }}", kMaxUnits));
      }
      scaling[static_cast<std::uint32_t>(units)] = point.number(0.1, units);
    }
    return scaling;
  }
  static std::string text_of(const Scaling& scaling) {
    std::vector<std::string> points;
    for (const auto& [units, worth] : scaling) {
      points.push_back(fmt::format("{} = {}", units, toml_text(worth)));
    }
    return fmt::format("{{ {} }}", fmt::join(points, ", "));
  }
};

constexpr Schema kAlgorithmSchema{
    ProfileKey{"engine", &AlgorithmKeys::engine, [](Value v) { return canonical(v.text()); }},
    ProfileKey{"throughput", &AlgorithmKeys::throughput,
               [](Value v) { return v.quantity(parse_byte_rate); }},
    ProfileKey{"per_op", &AlgorithmKeys::per_op, PerOp()},
    ProfileKey{"correction", &AlgorithmKeys::correction, CorrectionTable()},
    ProfileKey{"supported", &AlgorithmKeys::supported, &TomlValue::flag},
    ProfileKey{"guessed", &AlgorithmKeys::guessed, &TomlValue::flag},
    ProfileKey{"spread", &AlgorithmKeys::spread, SpreadTable()},
    ProfileKey{"overlap", &AlgorithmKeys::overlap, [](Value v) { return v.number(-9, 1); }},
    ProfileKey{"token_key", &AlgorithmKeys::token_key,
               [](Value v) { return v.quantity(parse_signed_duration); }},
    ProfileKey{"scaling", &AlgorithmKeys::scaling, ScalingTable()},
    ProfileKey{"rounds_share", &AlgorithmKeys::rounds_share,
               [](Value v) { return v.number(0, 1); }},
};

// The smallest, the usual and the largest key size that programs use.
std::array<std::uint64_t, 3> common_key_bits(Algorithm algorithm) {
  if (algorithm.family() != Family::kPublicKey) {
    return {128, 256, 256};
  }
  const std::uint64_t usual = usual_key_bits(algorithm);
  return usual < 1024 ? std::array<std::uint64_t, 3>{192, usual, 521}
                      : std::array<std::uint64_t, 3>{1024, usual, 4096};
}

// A slip in a size or a unit makes a power law that no arithmetic follows.
void check_power_law(Value per_op, const Curve& curve, Algorithm algorithm) {
  constexpr Duration kShortest{1};
  constexpr Duration kLongest = std::chrono::hours(24);
  // A fitted profile may hold the shortest time in place of none, which makes any law steep.
  const bool has_none =
      std::ranges::any_of(curve, [&](const auto& point) { return point.second <= kShortest; });
  const auto sizes = common_key_bits(algorithm);
  for (const std::uint64_t bits : sizes) {
    const PowerLaw law = power_law_near(curve, bits, algorithm.key_size_exponent());
    const Duration taken = law.at(bits);
    const bool is_steep = std::abs(law.exponent) > kSteepestExponent;
    if (!has_none &&
        (is_steep ? taken < kShortest || taken > kLongest : taken > kLongest && bits == sizes[1])) {
      per_op.fail(fmt::format(
          "by these times, a key of {} bits would take {}; check the sizes and the units, or give "
          "that size too",
          bits, taken > kLongest ? "more than 24h" : "less than 1ns"));
    }
  }
}

std::optional<EngineId> engine_named_by(Value value, const std::vector<EngineKind>& engines) {
  const std::string name = canonical(value.text());
  if (name == "host") {
    return std::nullopt;
  }
  const auto found = std::ranges::find(engines, name, &EngineKind::name);
  if (found == engines.end()) {
    value.expected(R"("main", "host" or a name from [engines])");
  }
  return static_cast<EngineId>(found - engines.begin());
}

}  // namespace

void AlgorithmTables::read(Value tables) {
  for (Value table : tables.members()) {
    const Algorithm algorithm = algorithm_named_by(table);
    AlgorithmKeys& keys = by_algorithm_[algorithm.index()];
    const std::optional<bool> was_guessed = std::exchange(keys.guessed, std::nullopt);
    kAlgorithmSchema.read(table, keys);
    bool has_costs = false;
    for (Value member : table.members()) {
      const std::string key = canonical(member.key());
      has_costs = has_costs || key == "throughput" || key == "per_op";
      if (key == "engine") {
        engine_keys_[algorithm.index()] = member;
      } else if (key == "per_op" && algorithm.is_a("post-quantum")) {
        if (member.is_table()) {
          member.expected("one time: each parameter set has a name, such as ml-dsa-65-sign");
        }
      } else if (key == "rounds_share" && !algorithm.is_a("ml-dsa")) {
        member.fail("only ML-DSA signs in rounds; expected it under a name such as ml-dsa-sign");
      } else if (key == "per_op") {
        check_power_law(member, keys.per_op.value(), algorithm);
      }
    }
    // Costs of its own end a guess, whether a broader name or an earlier file made it.
    if (!keys.guessed) {
      keys.guessed = has_costs ? false : was_guessed;
    }
  }
}

void AlgorithmTables::rescale(std::uint32_t from_units, std::uint32_t to_units, Duration setup) {
  if (std::ranges::none_of(by_algorithm_,
                           [](const AlgorithmKeys& keys) { return keys.scaling.has_value(); })) {
    return;
  }
  const AlgorithmTables before = *this;
  std::vector<Algorithm> broad_first = Algorithm::all();
  std::ranges::sort(broad_first, {}, [](Algorithm each) { return each.lookup_order().size(); });
  for (const Algorithm algorithm : broad_first) {
    AlgorithmProfile wanted = before.look_up(algorithm);
    if (!wanted.on_host()) {
      stretch(wanted, slowdown(wanted.scaling, from_units, to_units), setup);
    }
    // A name gets only the keys that it needs, so that it still follows a later file's broader one.
    const AlgorithmProfile found = look_up(algorithm);
    const auto mend = [&](auto& key, auto member) {
      if (found.*member != wanted.*member) {
        key = wanted.*member;
      }
    };
    AlgorithmKeys& keys = by_algorithm_[algorithm.index()];
    mend(keys.per_op, &AlgorithmProfile::per_op);
    mend(keys.throughput, &AlgorithmProfile::throughput);
    mend(keys.correction, &AlgorithmProfile::correction);
    mend(keys.token_key, &AlgorithmProfile::token_key);
  }
}

void AlgorithmTables::forget_scaling() {
  for (AlgorithmKeys& keys : by_algorithm_) {
    keys.scaling.reset();
  }
}

AlgorithmProfile AlgorithmTables::look_up(Algorithm algorithm) const {
  AlgorithmProfile costs{.rounds_share = kUsualRoundsShare};
  const auto take = [](auto& value, const auto& key) {
    if (key) {
      value = *key;
    }
  };
  for (const Algorithm name : algorithm.lookup_order() | std::views::reverse) {
    const AlgorithmKeys& keys = by_algorithm_[name.index()];
    if (keys.engine) {
      costs.engine = keys.engine == "host" ? std::nullopt : std::optional(kMainEngine);
    }
    take(costs.throughput, keys.throughput);
    take(costs.per_op, keys.per_op);
    take(costs.correction, keys.correction);
    take(costs.supported, keys.supported);
    take(costs.guessed, keys.guessed);
    take(costs.spread, keys.spread);
    take(costs.overlap, keys.overlap);
    take(costs.token_key, keys.token_key);
    take(costs.scaling, keys.scaling);
    // A spread that was measured on ML-DSA has its rounds in it.
    if (keys.spread && name.is_a("ml-dsa")) {
      costs.rounds_share = 0;
    }
    take(costs.rounds_share, keys.rounds_share);
  }
  if (algorithm.for_any_key() != "ml-dsa-sign" || costs.per_op.empty()) {
    costs.rounds_share = 0;
  }
  return costs;
}

std::vector<AlgorithmProfile> AlgorithmTables::resolve(
    const std::vector<EngineKind>& engines) const {
  std::vector<AlgorithmProfile> resolved;
  for (const Algorithm algorithm : Algorithm::all()) {
    AlgorithmProfile& costs = resolved.emplace_back(look_up(algorithm));
    for (const Algorithm name : algorithm.lookup_order() | std::views::reverse) {
      if (by_algorithm_[name.index()].engine) {
        costs.engine = engine_named_by(engine_keys_[name.index()], engines);
      }
    }
  }
  return resolved;
}

std::string algorithm_text(Algorithm algorithm, const AlgorithmKeys& keys,
                           std::string_view comment) {
  return toml_table(fmt::format("algorithms.{}", algorithm.name()),
                    std::string(comment) + kAlgorithmSchema.lines_of(keys));
}

}  // namespace p11emu
