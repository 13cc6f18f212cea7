#include "clients/papers/papers.h"

#include <algorithm>
#include <array>

namespace p11emu::clients {
namespace {

void gutmann(Lab& lab, Results& results) {
  gutmann_hardware(lab, results);
  gutmann_protocols(lab, results);
}

constexpr auto kPapers = std::to_array<Paper>({
    {"gutmann", "Performance Characteristics of Application-level Security Protocols", gutmann},
    {"lindemann-smith", "Improving DES Coprocessor Throughput for Short Operations",
     lindemann_smith},
    {"burnside-keromytis", "Accelerating Application-Level Security Protocols", burnside_keromytis},
    {"menasce", "Security Performance", menasce},
    {"kounavis", "Encrypting the Internet", kounavis},
});

}  // namespace

std::span<const Paper> papers() { return kPapers; }

std::optional<double> Comparison::difference() const {
  const std::optional<double> least = cell_number(published);
  const std::optional<double> value = cell_number(ours);
  if (!least || !value) {
    return std::nullopt;
  }
  const double nearest = std::clamp(*value, *least, cell_number(published_most).value_or(*least));
  return nearest == *value ? 0 : *value / nearest - 1;
}

Comparison& Results::input(std::string figure, Cell published, Cell ours, std::string note) {
  return rows.emplace_back(Comparison{Comparison::Kind::kInput, std::move(figure),
                                      std::move(published), std::move(ours), std::move(note)});
}

Comparison& Results::prediction(std::string figure, Cell published, Cell ours, std::string note) {
  Comparison& row =
      input(std::move(figure), std::move(published), std::move(ours), std::move(note));
  row.kind = Comparison::Kind::kPrediction;
  return row;
}

Comparison& Results::arithmetic(std::string figure, Cell published, Cell ours, std::string note) {
  Comparison& row =
      prediction(std::move(figure), std::move(published), std::move(ours), std::move(note));
  row.is_evidence = false;
  return row;
}

}  // namespace p11emu::clients
