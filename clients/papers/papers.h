// The papers' experiments. Each has a file here, and a line in papers.cpp.
#pragma once

#include <span>

#include "clients/papers/lab.h"
#include "clients/report/report.h"

namespace p11emu::clients {

// One figure of a paper, beside ours.
struct Comparison {
  enum class Kind : std::uint8_t { kInput, kPrediction };

  Kind kind;
  std::string figure;
  // Empty if the paper gives no number. With `published_most`, the start of a range.
  Cell published;
  Cell ours;
  std::string note;
  Cell published_most;
  // False for a prediction that could hardly miss, or that repeats another.
  bool is_evidence = true;

  // As a share of the paper's figure, or of the nearer end of its range.
  [[nodiscard]] std::optional<double> difference() const;
};

struct Results {
  std::vector<Comparison> rows;
  std::vector<Plot> plots;

  // A profile was fitted to this figure, or a rule of the model was taken from it.
  Comparison& input(std::string figure, Cell published, Cell ours, std::string note = {});
  // It follows from other figures.
  Comparison& prediction(std::string figure, Cell published, Cell ours, std::string note = {});
  // A prediction that tests no profile, for the reason that its note gives.
  Comparison& arithmetic(std::string figure, Cell published, Cell ours, std::string note);
};

struct Paper {
  // The authors, joined by '-'.
  std::string_view name;
  std::string_view title;
  void (*reproduce)(Lab& lab, Results& results);
};

std::span<const Paper> papers();

void gutmann_hardware(Lab& lab, Results& results);
void gutmann_protocols(Lab& lab, Results& results);
void lindemann_smith(Lab& lab, Results& results);
void burnside_keromytis(Lab& lab, Results& results);
void menasce(Lab& lab, Results& results);
void kounavis(Lab& lab, Results& results);

constexpr Duration milliseconds(double count) { return from_seconds(count / 1000); }
constexpr double as_number(ByteCount size) { return static_cast<double>(size.count()); }

}  // namespace p11emu::clients
