#include "clients/calibrate/verify/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/text/phrases.h"

namespace p11emu::clients::verify {
namespace {

// With fewer, one answer is more than the 2% that may differ.
constexpr std::size_t kFewestAnswers = 50;

using Clauses = std::vector<std::string>;

// The figures that came to `match`, as in "2 medians".
Clauses figures_that(const TimeComparison& times, Match match) {
  Clauses found;
  for (const auto& [figure, one, several] :
       {std::tuple(&WorkComparison::median, "median", "medians"),
        {&WorkComparison::p99, "p99", "p99s"}}) {
    const std::size_t count = std::ranges::count_if(
        times.works,
        [&, of = figure](const WorkComparison& each) { return (each.*of).match == match; });
    if (count != 0) {
      found.push_back(counted(count, one, several));
    }
  }
  if (times.throughput.match == match && times.callers > 1) {
    found.emplace_back(times.is_mix_reduced ? "the throughput of a reduced mix"
                                            : "the mixed throughput");
  }
  return found;
}

Clauses differences_in(const Verification& verification) {
  const auto& [seed, mechanisms, answers, times, identity] = verification;
  Clauses found;
  for (const IdentityDifference& each : identity) {
    found.push_back("its " + each.field);
    std::ranges::replace(found.back(), '_', ' ');
  }
  if (!mechanisms.extra.empty()) {
    found.push_back(counted(mechanisms.extra.size(), "extra mechanism"));
  }
  if (!mechanisms.missing.empty()) {
    found.push_back(counted(mechanisms.missing.size(), "missing mechanism"));
  }
  if (const AnswerCount total = answers.total();
      static_cast<double>(total.alike) < kLeastAnswersAlike * static_cast<double>(total.asked)) {
    found.push_back(fmt::format("{} of {} answers", total.asked - total.alike, total.asked));
  }
  if (!times.failed_by_twin.empty()) {
    found.push_back(counted(times.failed_by_twin.size(), "operation that it fails",
                            "operations that it fails"));
  }
  std::ranges::move(figures_that(times, Match::kDiffers), std::back_inserter(found));
  return found;
}

Clauses doubts_in(const Verification& verification) {
  Clauses found;
  if (const std::size_t asked = verification.answers.total().asked; asked < kFewestAnswers) {
    found.push_back(counted(asked, "answer was", "answers were") + " compared");
  }
  if (std::ranges::all_of(verification.times.works, [](const WorkComparison& each) {
        return each.median.match == Match::kUnknown;
      })) {
    found.emplace_back("no time was compared");
  } else if (verification.times.not_compared > verification.times.works.size()) {
    found.emplace_back("most operations were not timed");
  }
  if (verification.times.callers > 1 && verification.times.throughput.match == Match::kUnknown) {
    found.emplace_back("the work of several threads was not compared");
  }
  if (!verification.times.unpriced.empty()) {
    found.emplace_back("some of the original's work has no price");
  }
  if (const Clauses unclear = figures_that(verification.times, Match::kUnclear); !unclear.empty()) {
    found.push_back(fmt::format("noise may explain the error in {}", fmt::join(unclear, ", ")));
  }
  return found;
}

// One cause that can lie behind half of the answers.
std::string lack_of_keys(const AnswerComparison& answers) {
  std::size_t count = 0;
  for (const AnswerDifference& each : answers.differences) {
    count += each.twin == kLacksKey ? each.count : 0;
  }
  return count == 0
             ? ""
             : fmt::format(
                   " For {} it could not make a key that the original had. The device may "
                   "want a vendor's attribute, an id or a role that the survey does not try.",
                   counted(count, "answer"));
}

std::string what_agrees(const Verification& verification) {
  const AnswerCount total = verification.answers.total();
  Clauses found = figures_that(verification.times, Match::kAlike);
  if (total.asked != 0) {
    found.insert(found.begin(), fmt::format("{} of {} answers", total.alike, total.asked));
  }
  return found.empty() ? "" : fmt::format(" Alike: {}.", fmt::join(found, ", "));
}

}  // namespace

Match verdict_of(const Verification& verification) {
  return !differences_in(verification).empty() ? Match::kDiffers
         : !doubts_in(verification).empty()    ? Match::kUnclear
                                               : Match::kAlike;
}

Mark verdict_mark(const Verification& verification) {
  Mark mark{Tone::kGood, "The twin stands in for the original."};
  if (const Clauses differences = differences_in(verification); !differences.empty()) {
    mark = {Tone::kBad,
            fmt::format("The twin differs from the original in {}.", fmt::join(differences, ", "))};
  } else if (const Clauses doubts = doubts_in(verification); !doubts.empty()) {
    mark = {Tone::kUnsure,
            fmt::format("No difference is certain, but {}.", fmt::join(doubts, ", and "))};
  }
  mark.text += lack_of_keys(verification.answers);
  mark.text += what_agrees(verification);
  if (const Clauses unknown = figures_that(verification.times, Match::kUnknown); !unknown.empty()) {
    mark.text += fmt::format(" Unknown, for want of samples: {}.", fmt::join(unknown, ", "));
  }
  if (const std::size_t left_out = verification.times.not_compared; left_out != 0) {
    mark.text += fmt::format(" Not timed: {}.", counted(left_out, "operation"));
  }
  if (const Clauses& unpriced = verification.times.unpriced; !unpriced.empty()) {
    mark.text += fmt::format(" Without a price: {}.", fmt::join(unpriced, ", "));
  }
  if (const std::size_t lacking = verification.mechanisms.uncomputable.size(); lacking != 0) {
    mark.text +=
        fmt::format(" It lacks {} that p11emu cannot compute.", counted(lacking, "mechanism"));
  }
  if (const std::size_t late =
          std::ranges::count_if(verification.times.works, &WorkComparison::is_held_back_by_host);
      late != 0) {
    mark.text += fmt::format(" It is late in {} because p11emu's own work is slower here.",
                             counted(late, "operation"));
  }
  return mark;
}

std::string match_name(Match match) {
  constexpr auto kNames =
      std::to_array<const char*>({"alike", "differs", "unclear", "unknown", "too quick"});
  return kNames.at(static_cast<std::size_t>(match));
}

}  // namespace p11emu::clients::verify
