#include "clients/calibrate/output/profile_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "clients/report/formats.h"
#include "common/text/phrases.h"
#include "common/text/text.h"
#include "emulator/config/profile_writer.h"

namespace p11emu::clients {
namespace {

constexpr int kProfileFormat = 1;
constexpr std::size_t kLineWidth = 100;

std::string comment(std::string_view text) {
  std::string lines;
  std::string line = "#";
  for (const std::string_view word : words_of(text)) {
    if (line.size() + word.size() >= kLineWidth) {
      lines += std::exchange(line, "#") + '\n';
    }
    line.append(" ").append(word);
  }
  return lines + line + '\n';
}

std::string remark_on(const SweepFit& fit) {
  const auto& points = fit.sweep.points;
  const std::string fixed =
      fmt::format("{} +/- {}", cell_text(fit.costs.fixed), cell_text(fit.margins.fixed));
  if (points.size() == 1) {
    return fmt::format("{}: {}, from {} at one size.", fit.sweep.name(), fixed,
                       counted(points[0].samples, "time"));
  }
  std::string remark =
      fmt::format("Fitted from {} to {}: {} and {} +/- {} a byte, with 95% confidence.",
                  cell_text(points.front().size), cell_text(points.back().size), fixed,
                  cell_text(fit.costs.per_unit), cell_text(fit.margins.per_unit));
  for (const ByteCount size : fit.outliers) {
    remark += fmt::format(" The time at {} was left out as an outlier.", cell_text(size));
  }
  if (!fit.correction.curve.empty()) {
    remark += fmt::format(" The times {} that by up to {}.",
                          fit.correction.is_scatter ? "scatter around" : "bend away from",
                          cell_text(Share{fit.bend}));
  }
  if (const auto error = fit.median_held_out_error()) {
    remark += fmt::format(" The median error at held-out sizes is {}.", cell_text(Share{*error}));
  }
  return remark;
}

// One `[algorithms.*]`, with all its keys.
struct AlgorithmTable {
  Algorithm algorithm;
  AlgorithmProfile costs;
  std::string remarks;
};

class AlgorithmWriter {
 public:
  explicit AlgorithmWriter(const DeviceFit& fit) : fit_(fit) {
    for (const Algorithm algorithm : fit.priced) {
      add_priced(algorithm);
    }
    add_stand_in("cipher", Family::kCipher);
    add_stand_in("digest", Family::kDigest);
    add_other_curves("ec-edwards-keygen");
    add_other_curves("ec-montgomery-keygen");
    // An HMAC costs as its hash, but not if the host does that: its key is on the device.
    const auto digest = first_of(Family::kDigest);
    if (digest == tables_.end() || digest->costs.on_host()) {
      const bool has_digest = digest != tables_.end();
      add_stand_in("hmac", Family::kMac);
      if (has_digest) {
        add_stand_in("hmac", Family::kCipher);
      }
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const AlgorithmTable& table : tables_) {
      text += algorithm_text(table.algorithm, keys_of(table), table.remarks);
    }
    if (first_of(Family::kDigest) != tables_.end() && find("hmac") == tables_.end()) {
      text += algorithm_text("hmac", {.guessed = true},
                             comment("Not measured: those not listed cost as their hash."));
    }
    return text;
  }

 private:
  using Place = std::vector<AlgorithmTable>::const_iterator;

  [[nodiscard]] Place find(Algorithm algorithm) const {
    return std::ranges::find(tables_, algorithm, &AlgorithmTable::algorithm);
  }

  [[nodiscard]] Place first_of(Family family) const {
    return std::ranges::find(tables_, family,
                             [](const AlgorithmTable& each) { return each.algorithm.family(); });
  }

  void add_priced(Algorithm algorithm) {
    AlgorithmTable& table =
        tables_.emplace_back(AlgorithmTable{algorithm, fit_.hardware[algorithm]});
    for (const SweepFit& fit : fit_.sweeps) {
      if (fit.sweep.algorithm == algorithm) {
        table.remarks += comment(remark_on(fit));
      }
    }
  }

  // They would otherwise pass for measured, with the times of NIST's curves.
  void add_other_curves(Algorithm algorithm) {
    if (fit_.is_priced("ec-keygen") && !fit_.is_priced(algorithm)) {
      AlgorithmTable table{algorithm, fit_.hardware["ec-keygen"],
                           comment("Not measured: it costs as ec-keygen.")};
      table.costs.guessed = true;
      tables_.push_back(table);
    }
  }

  // For the unmeasured rest of a family.
  void add_stand_in(Algorithm broad, Family like) {
    if (const auto model = first_of(like); model != tables_.end() && find(broad) == tables_.end()) {
      AlgorithmTable table{broad, model->costs,
                           comment(fmt::format("Not measured: those not listed cost as {}.",
                                               model->algorithm.name()))};
      table.costs.correction.clear();
      table.costs.token_key.reset();
      table.costs.guessed = true;
      tables_.push_back(table);
    }
  }

  // Those that it must state, since it would otherwise take them from a broader name.
  [[nodiscard]] AlgorithmKeys keys_of(const AlgorithmTable& table) const {
    const std::vector<Algorithm> order = table.algorithm.lookup_order();
    const auto broader = std::find_if(order.begin() + 1, order.end(),
                                      [&](Algorithm each) { return find(each) != tables_.end(); });
    const AlgorithmProfile base =
        broader == order.end() ? AlgorithmProfile() : find(*broader)->costs;
    const AlgorithmProfile& costs = table.costs;
    AlgorithmKeys keys;
    if (costs.engine != base.engine) {
      keys.engine = costs.engine ? fit_.hardware.engines[*costs.engine].name : "host";
    }
    if (costs.throughput != ByteRate() || base.throughput != ByteRate()) {
      keys.throughput = costs.throughput;
    }
    if (!costs.per_op.empty() || !base.per_op.empty()) {
      keys.per_op = costs.per_op.empty() ? Curve{{0, {}}} : costs.per_op;
    }
    if (costs.correction != base.correction) {
      keys.correction = costs.correction;
    }
    if (!costs.spread.empty()) {
      keys.spread = costs.spread;
    }
    if (costs.overlap != base.overlap) {
      keys.overlap = costs.overlap;
    }
    keys.token_key = costs.token_key;
    if (costs.guessed) {
      keys.guessed = true;
    }
    return keys;
  }

  const DeviceFit& fit_;
  std::vector<AlgorithmTable> tables_;
};

std::string heading_text(const Origin& origin) {
  return fmt::format("format = {}\ndescription = {}\nsource = {}\n\n", kProfileFormat,
                     json_string(origin.description), json_string(origin.source));
}

}  // namespace

std::string untimed_profile_text(const std::vector<std::string>& notes, const Origin& origin) {
  std::string text = heading_text(origin);
  for (const std::string& note : notes) {
    text += comment("- " + note);
  }
  return text;
}

std::string profile_text(const DeviceFit& fit, const Origin& origin) {
  std::string text = heading_text(origin);
  text += comment("Timing from outside cannot separate every term. What was merged or assumed:");
  for (const std::string& assumption : fit.assumptions) {
    text += comment("- " + assumption);
  }
  text += comment(
      "- Work that this file does not list, or marks as guessed, is reported as having no price.");
  text += "\n[timing]\nknown = \"measured\"\n";
  text += fit.knows_engines ? "" : "assumed = [\"engines\"]\n";
  return text + hardware_text(fit.hardware) + AlgorithmWriter(fit).text() +
         calls_text(fit.hardware);
}

}  // namespace p11emu::clients
