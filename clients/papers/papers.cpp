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
    {"gutmann", "Performance Characteristics of Application-level Security Protocols", gutmann,
     "The profiles price only public-key work, so our times are far too short where a step is "
     "mostly other work. Our times for SSH are too long. The paper gives no number that could test "
     "the model of its hardware."},
    {"lindemann-smith", "Improving DES Coprocessor Throughput for Short Operations",
     lindemann_smith,
     "Each rate is an input. The only prediction is the size beyond which larger batches gain "
     "little, and it is far too low."},
    {"burnside-keromytis", "Accelerating Application-Level Security Protocols", burnside_keromytis,
     "The model gets the trend wrong. Their times rise with the buffer size, and ours fall."},
    {"menasce", "Security Performance", menasce,
     "Every row is an input or follows from one, so none tests the model."},
    {"kounavis", "Encrypting the Internet", kounavis,
     "Every row is an input or follows from one, so none tests the model."},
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

void Results::derived(std::string figure, Cell published, Cell ours, std::string note) {
  input(std::move(figure), std::move(published), std::move(ours), std::move(note)).kind =
      Comparison::Kind::kDerived;
}

void Results::illustration(std::string figure, Cell ours, std::string note) {
  input(std::move(figure), {}, std::move(ours), std::move(note)).kind =
      Comparison::Kind::kIllustration;
}

void Results::prediction(std::string figure, Cell published, Cell ours, std::string note) {
  input(std::move(figure), std::move(published), std::move(ours), std::move(note)).kind =
      Comparison::Kind::kPrediction;
}

}  // namespace p11emu::clients
