#include "clients/sizing/size_wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/text/phrases.h"
#include "common/text/quantity.h"

namespace p11emu::clients {
namespace {

std::string load_text(const SizeQuestion& question) {
  const std::string rate = cell_text(question.arrivals.per_second());
  return fmt::format("{} request{} a second", rate, rate == "1" ? "" : "s");
}

std::string goal_text(const SizeQuestion& question) {
  return question.p99 ? fmt::format("answer 99% of {} within {}", load_text(question),
                                    to_text(*question.p99))
                      : "keep up with " + load_text(question);
}

std::string cluster_text(const Sizing& sizing) {
  const std::uint32_t units = sizing.as_it_is.units;
  return sizing.profile.name + (units == 1 ? "" : fmt::format(", with its {},", units_text(units)));
}

// Whether anything is assumed of which nobody can say how far it may be off.
bool has_unbounded_assumption(const Sizing& sizing) {
  return std::ranges::any_of(sizing.assumptions, [](const WeighedAssumption& each) {
    return each.assumption.ends.empty() && each.assumption.figure != "scaling";
  });
}

bool is_all_guessed(const Sizing& sizing) {
  return sizing.profile.timing.known == rules::Known::kAssumed &&
         has_unbounded_assumption(sizing) && sizing.assumed_share.value_or(1) >= 1;
}

bool falls_short(const SizeQuestion& question, const Sizing& sizing) {
  return question.p99 ? !sizing.units : sizing.as_it_is.is_overloaded;
}

std::string p99_range_text(const TimeRange& range) {
  return fmt::format("a p99 from {} to {}", to_text(range.least),
                     range.most ? to_text(*range.most) : "an overload");
}

// How assumed figures, within their ranges, could change the answer. Empty if they could not.
std::string other_answers(const SizeQuestion& question, const Sizing& sizing) {
  const auto& [p99, units] = sizing.leeway;
  if (!question.p99) {
    return p99 ? "they allow " + p99_range_text(*p99) : "";
  }
  if (!units || (sizing.units && units->least == units->most)) {
    return "";
  }
  if (sizing.profile.cluster.is_service) {
    return sizing.units ? "at worst, it falls short" : "at best, it would be enough";
  }
  if (!sizing.units) {
    return fmt::format("at best, {} would be enough", units_text(units->least));
  }
  return units->most ? "it may be " + cell_text(*units) : "at worst, no number is enough";
}

// What must go with an answer wherever it is given, after a space. Empty if it is firm.
std::string caveat(const SizeQuestion& question, const Sizing& sizing) {
  if (is_all_guessed(sizing)) {
    return " Every time in that profile is a guess, so do not buy on this answer.";
  }
  std::string text =
      sizing.work.is_extrapolated ? " The time for this key size is extrapolated." : "";
  if (const std::string others = other_answers(question, sizing); !others.empty()) {
    text += fmt::format(" That rests on assumed figures: {}.", others);
  } else if (has_unbounded_assumption(sizing) && !falls_short(question, sizing)) {
    text += " That rests on assumed figures.";
  }
  return text;
}

std::string units_sentence(const SizeQuestion& question, const Sizing& sizing) {
  if (!sizing.units) {
    return why_no_units(sizing);
  }
  if (sizing.profile.cluster.is_service) {
    return fmt::format("{} can {}. It is a service, so there are no units to buy.",
                       sizing.profile.name, goal_text(question));
  }
  const auto spare = sizing.units_with_one_lost;
  return fmt::format("It takes {} of {} to {}{}.", units_text(*sizing.units), sizing.profile.name,
                     goal_text(question),
                     spare ? fmt::format(", or {} to do so with one of them lost", *spare) : "");
}

std::string as_it_is_sentence(const SizeQuestion& question, const Sizing& sizing) {
  const ClusterFigures& own = sizing.as_it_is;
  if (!own.is_overloaded) {
    return fmt::format("{} keeps up with {}: half are answered within {}, and 99% within {}.",
                       cluster_text(sizing), load_text(question), cell_text(or_empty(own.p50)),
                       cell_text(or_empty(own.p99)));
  }
  constexpr auto kCauses = std::to_array<std::string_view>(
      {"it can do", "the workers can get through", "the sessions allow",
       "without refusing more than 1%, it takes"});
  return fmt::format("{} is overloaded by {}: {} at most {} a second.", cluster_text(sizing),
                     load_text(question), kCauses.at(static_cast<std::size_t>(sizing.bottleneck)),
                     cell_text(own.capacity));
}

std::string units_leeway_sentence(const Sizing& sizing) {
  const auto& range = sizing.leeway.units;
  if (!range || sizing.profile.cluster.is_service) {
    return "";
  }
  if (!sizing.units) {
    return fmt::format(" At best, {} would be enough.", units_text(range->least));
  }
  if (!range->most) {
    return fmt::format(" At best it takes {}. At worst no number is enough{}.",
                       units_text(range->least),
                       sizing.why_none_at_worst ? ": " + *sizing.why_none_at_worst : "");
  }
  return range->least == range->most
             ? " The number of units is the same throughout their range."
             : fmt::format(" It may take from {} to {}.", range->least, units_text(*range->most));
}

std::string assumed_sentences(const SizeQuestion& question, const Sizing& sizing) {
  std::vector<std::string_view> figures;
  std::vector<std::string_view> unbounded;
  for (const auto& [assumption, leeway] : sizing.assumptions) {
    figures.push_back(assumption.figure);
    if (assumption.ends.empty()) {
      unbounded.push_back(assumption.figure);
    }
  }
  std::string text = fmt::format("These figures of {} are assumed, not measured: {}.",
                                 sizing.profile.name, fmt::join(figures, ", "));
  if (const auto& p99 = sizing.leeway.p99) {
    text += fmt::format(" They allow {} on {}.", p99_range_text(*p99),
                        size_text(sizing, sizing.as_it_is.units));
  }
  text += asks_for_units(question, sizing) ? units_leeway_sentence(sizing) : "";
  if (!unbounded.empty()) {
    text += fmt::format(" The answer may be off by more, since no range is known for: {}.",
                        fmt::join(unbounded, ", "));
  }
  return text;
}

std::string short_answer(const SizeQuestion& question, const Sizing& sizing) {
  const std::string& name = sizing.profile.name;
  if (sizing.work.obstacle) {
    return "there is no answer for " + name;
  }
  if (!question.p99) {
    return sizing.as_it_is.is_overloaded
               ? name + " is overloaded"
               : fmt::format("{} has a p99 of {}", name, cell_text(or_empty(sizing.as_it_is.p99)));
  }
  if (sizing.units && sizing.profile.cluster.is_service) {
    return name + " can";
  }
  return sizing.units ? fmt::format("{} takes {}", name, units_text(*sizing.units))
                      : name + " cannot";
}

Tone tone_of(const SizeQuestion& question, const Sizing& sizing) {
  if (!sizing.work.obstacle && !caveat(question, sizing).empty()) {
    return Tone::kUnsure;
  }
  return sizing.work.obstacle || falls_short(question, sizing) ? Tone::kBad : Tone::kGood;
}

std::string answer_with_caveat(const SizeQuestion& question, const Sizing& sizing) {
  return (question.p99 ? units_sentence : as_it_is_sentence)(question, sizing) +
         caveat(question, sizing);
}

// A cluster whose p99 may be on either side of the target, for all that the run can tell.
const ClusterFigures* close_call(const SizeQuestion& question, const Sizing& sizing) {
  const auto found = std::ranges::find_if(sizing.clusters, [&](const ClusterFigures& each) {
    return question.p99 && each.p99 && std::abs(*question.p99 / *each.p99 - 1) < each.p99_error;
  });
  return found == sizing.clusters.end() ? nullptr : &*found;
}

}  // namespace

std::string units_text(std::uint64_t units) { return counted(units, "unit"); }

std::string size_text(const Sizing& sizing, std::uint64_t units) {
  return sizing.profile.cluster.is_service ? "the service" : units_text(units);
}

bool asks_for_units(const SizeQuestion& question, const Sizing& sizing) {
  return question.p99 || sizing.as_it_is.is_overloaded;
}

std::string why_no_units(const Sizing& sizing) {
  return sizing.profile.cluster.is_service
             ? fmt::format("{} falls short: {}.", sizing.profile.name, *sizing.why_none)
             : fmt::format("No number of units of {} is enough: {}.", sizing.profile.name,
                           *sizing.why_none);
}

Mark size_verdict(const SizeQuestion& question, std::span<const Sizing> sizings) {
  std::vector<std::string> answers;
  std::vector<Tone> tones;
  for (const Sizing& sizing : sizings) {
    answers.push_back(short_answer(question, sizing) +
                      (is_all_guessed(sizing) ? " (by guessed times)" : ""));
    tones.push_back(tone_of(question, sizing));
  }
  const auto any_is = [&](Tone tone) { return std::ranges::count(tones, tone) > 0; };
  const Tone tone = any_is(Tone::kUnsure) ? Tone::kUnsure
                    : any_is(Tone::kGood) ? Tone::kGood
                                          : Tone::kBad;
  if (sizings.size() > 1) {
    return {tone,
            fmt::format("{}, {}.{}",
                        question.p99 ? "To " + goal_text(question) : "At " + load_text(question),
                        fmt::join(answers, "; "),
                        tone == Tone::kUnsure ? " Some of this rests on assumed figures." : "")};
  }
  return {tone, answer_with_caveat(question, sizings.front())};
}

std::vector<std::string> size_findings(const SizeQuestion& question, const Sizing& sizing,
                                       bool is_one_of_several) {
  if (sizing.work.obstacle) {
    return {*sizing.work.obstacle};
  }
  std::vector<std::string> findings;
  if (is_one_of_several) {
    findings.push_back(answer_with_caveat(question, sizing));
  } else if (question.p99) {
    findings.push_back(as_it_is_sentence(question, sizing));
  }
  if (!question.p99 && sizing.as_it_is.is_overloaded) {
    findings.push_back(units_sentence(question, sizing));
  }
  if (const ClusterFigures* close = close_call(question, sizing)) {
    findings.push_back(fmt::format(
        "It is a close call: with {}, the p99 on {} is within {} of the target.",
        size_text(sizing, close->units), sizing.profile.name, cell_text(Share{close->p99_error})));
  }
  return findings;
}

std::optional<std::string> settling_measurement(const Sizing& sizing) {
  if (is_all_guessed(sizing)) {
    return "Measure the whole device with 'p11emu calibrate'.";
  }
  return sizing.assumptions.empty()
             ? std::nullopt
             : std::optional(sizing.assumptions.front().assumption.measurement);
}

std::vector<std::string> size_doubts(const SizeQuestion& question, const Sizing& sizing) {
  if (sizing.assumptions.empty()) {
    return {};
  }
  const std::string lead =
      is_all_guessed(sizing)
          ? fmt::format("No single figure would settle the answer for {}.", sizing.profile.name)
          : fmt::format("The measurement that would settle most for {} is that of its {}.",
                        sizing.profile.name, sizing.assumptions.front().assumption.figure);
  return {assumed_sentences(question, sizing), lead + " " + *settling_measurement(sizing)};
}

Table size_premises(const SizeQuestion& question) {
  const Arrivals& arrivals = question.arrivals;
  Table table{.name = {"premises", "What all figures take for granted"}, .is_wordy = true};
  table.add_row(
      {{{"load", "Load"},
        fmt::format(
            "{} arrive {}, and the load lasts. None is dropped for waiting too long.",
            arrivals.burst == 1 ? "Requests" : fmt::format("Bursts of {} requests", arrivals.burst),
            arrivals.spacing == Spacing::kEven ? "evenly spaced" : "at random and independently")},
       {{"p99", "p99"},
        "This is the time within which 99% of requests are answered. It counts from their arrival, "
        "so it includes waiting for a worker, a session and the device."},
       {{"units", "Units"},
        "A unit is one device. Each request goes to the unit that is free first."},
       {{"capacity", "Most/s"},
        "This is the rate from which requests pile up. The workers or the sessions may set it, "
        "and then the devices could do more."},
       {{"program", "Program"},
        "It has the devices to itself, its sessions are open and logged in, and its keys are in "
        "place. Its host has a core for every worker that needs one."},
       {{"times", "Times"}, "They come from a model of each device, not from the device itself."}});
  return table;
}

}  // namespace p11emu::clients
