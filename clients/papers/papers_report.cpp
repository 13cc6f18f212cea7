#include "clients/papers/papers_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "clients/measure/statistics/summary.h"
#include "common/text/phrases.h"

namespace p11emu::clients {
namespace {

// By Comparison::Kind.
constexpr std::array kKindNames = {"input", "derived", "illustration", "prediction"};

// Notes are long, and many rows share one, so people see their numbers in the table.
Cell number_of_note(const std::string& note, std::vector<std::string>& notes) {
  if (note.empty()) {
    return {};
  }
  if (std::ranges::count(notes, note) == 0) {
    notes.push_back(note);
  }
  return fmt::format("[{}]", std::ranges::find(notes, note) - notes.begin() + 1);
}

std::vector<Cell> cells_of(const Paper& paper, const Comparison& row,
                           std::vector<std::string>& notes) {
  const bool is_range = cell_number(row.published_most).has_value();
  const std::optional<double> difference = row.difference();
  return {std::string(paper.name),
          row.figure,
          kKindNames.at(static_cast<std::size_t>(row.kind)),
          is_range ? Cell() : row.published,
          is_range ? row.published : Cell(),
          row.published_most,
          is_range ? cell_text(row.published) + " to " + cell_text(row.published_most)
                   : cell_text(row.published),
          row.ours,
          difference ? Cell(Share{*difference}) : Cell(),
          number_of_note(row.note, notes),
          row.note};
}

// `errors` are those of the predictions, without their signs.
Mark verdict_on_predictions(const std::vector<double>& errors) {
  if (errors.empty()) {
    return {Tone::kPlain, "No figure here tests the model: each is an input, or follows from one."};
  }
  const std::string worst = cell_text(Share{std::ranges::max(errors)});
  return {Tone::kPlain, fmt::format("{} the model, which is off by {}.",
                                    counted(errors.size(), "figure tests", "figures test"),
                                    errors.size() == 1
                                        ? worst
                                        : fmt::format("{} at the median, and by {} at worst",
                                                      cell_text(Share{median_of(errors)}), worst))};
}

}  // namespace

Report reproduce(const std::vector<const Paper*>& chosen) {
  Report report{.name = {"reproduce", "The papers' experiments"},
                .tables = {{{"rows", "Published figures beside ours"},
                            {{"paper", "paper"},
                             {"figure", "figure"},
                             {"kind", "kind"},
                             {"published", ""},
                             {"published_least", ""},
                             {"published_most", ""},
                             {"published_text", "published"},
                             {"ours", "ours"},
                             {"difference", "difference"},
                             {"note_number", "note"},
                             {"note", ""}}}}};
  Lab lab;
  std::vector<double> errors;
  for (const Paper& paper : papers()) {
    if (!chosen.empty() && std::ranges::count(chosen, &paper) == 0) {
      continue;
    }
    Results results;
    paper.reproduce(lab, results);
    for (const Comparison& row : results.rows) {
      report.tables[0].rows.push_back(cells_of(paper, row, report.notes));
      if (const auto difference = row.difference();
          difference && row.kind == Comparison::Kind::kPrediction) {
        errors.push_back(std::abs(*difference));
      }
    }
    std::ranges::move(results.plots, std::back_inserter(report.plots));
    report.findings.push_back(fmt::format("{} ({}): {}", paper.name, paper.title, paper.verdict));
  }
  for (std::size_t index = 0; index < report.notes.size(); ++index) {
    report.notes[index].insert(0, fmt::format("[{}] ", index + 1));
  }
  report.verdict = verdict_on_predictions(errors);
  report.facts = {{{"workloads", "Workloads run"}, std::uint64_t{lab.recordings()}}};
  return report;
}

}  // namespace p11emu::clients
