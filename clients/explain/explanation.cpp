#include "clients/explain/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "clients/cli/command.h"
#include "clients/traces/wording.h"
#include "common/cryptoki/parameter_sets.h"
#include "common/text/quantity.h"
#include "emulator/assumed.h"
#include "emulator/breakdown.h"
#include "emulator/judging/algorithm_refusal.h"

namespace p11emu::clients {
namespace {

// A split request is priced part by part, so the time to explain grows with the size.
constexpr ByteCount kMostBytes = 1024_B * 1024 * 1024 * 64;
constexpr std::uint64_t kMostRequests = 1 << 24;

struct Term {
  const char* name;
  Duration Breakdown::*time;
  const char* meaning;
};

constexpr auto kTerms = std::to_array<Term>({
    {"driver.call", &Breakdown::driver_call, "the driver's work on each call"},
    {"driver.request", &Breakdown::driver_request, "the driver's work on each request"},
    {"copies", &Breakdown::copying, "copying the payload"},
    {"host", &Breakdown::host_compute, "computing in the driver"},
    {"round_trip", &Breakdown::round_trip, "the way to the device and back"},
    {"setup", &Breakdown::setup, "setting the device up"},
    {"per_op", &Breakdown::per_op, "the algorithm's fixed cost"},
    {"stream", &Breakdown::stream, "moving and processing the bytes"},
    {"correction", &Breakdown::correction, "the profile's correction for this size"},
});

void check_can_be_explained(const Call& call, const Profile& profile) {
  const ByteCount most =
      std::min(kMostBytes, std::min(kMostBytes, profile.driver.max_request.value_or(kMostBytes)) *
                               kMostRequests);
  if ((call.operation.algorithm == "random" ? call.out : call.in).size > most) {
    throw UsageError(fmt::format("--bytes: expected at most {} for this profile", to_text(most)));
  }
  const rules::Rulebook rulebook(profile);
  if (const rules::Rule* refusal = refusal_of_algorithm(rulebook, call)) {
    throw std::runtime_error(not_supported_as_asked(profile, call, text_of(*refusal)));
  }
}

Table terms_of(const Breakdown& cost) {
  Table table{{"terms", "Terms"}};
  for (const Term& term : kTerms) {
    const Duration time = cost.*term.time;
    if (time != Duration::zero()) {
      table.add_row({{{"term", "term"}, term.name},
                     {{"term_seconds", "time"}, time},
                     {{"share", "share"}, Share{time / cost.total()}},
                     {{"meaning", "what"}, term.meaning}});
    }
  }
  return table;
}

std::string finding_on_cost(const Breakdown& cost, const UnpricedWork& unpriced) {
  if (!unpriced.empty()) {
    return fmt::format("Its time is unknown: the profile has no price for {}.{}",
                       cell_text(unpriced_names(unpriced)),
                       cost.total() == Duration::zero() || !unpriced.only_adds()
                           ? ""
                           : fmt::format(" The rest takes {}.", to_text(cost.total())));
  }
  if (cost.total() == Duration::zero()) {
    return "The profile gives this operation no time: it takes as long as the host does.";
  }
  const Term& largest =
      *std::ranges::max_element(kTerms, {}, [&](const Term& term) { return cost.*term.time; });
  std::string finding =
      fmt::format("It takes {}, of which {} is {}.", to_text(cost.total()),
                  cell_text(Share{cost.*largest.time / cost.total()}), largest.meaning);
  if (cost.bus > Duration::zero() && cost.compute > Duration::zero()) {
    finding += fmt::format(" The bytes take {} on the bus and {} in the engine, {} together.",
                           to_text(cost.bus), to_text(cost.compute), to_text(cost.stream));
  }
  return finding;
}

std::string note_on_rounds(Algorithm algorithm, const Profile& profile, const Breakdown& cost) {
  const AlgorithmProfile& costs = profile[algorithm];
  const double mean = algorithm.parameter_set()->mean_rounds;
  const Duration round = costs.per_op.begin()->second * costs.rounds_share / mean;
  const double at_p99 = std::ceil(std::log(0.01) / std::log(1 - 1 / mean));
  return fmt::format(
      "This is the mean time, for {:g} rounds. A signature that needs one round takes {}, and one "
      "in a hundred takes {} or more.",
      mean, to_text(cost.total() + round * (1 - mean)),
      to_text(cost.total() + round * (at_p99 - mean)));
}

}  // namespace

std::string not_supported_as_asked(const Profile& profile, const Call& call, const RuleText& rule) {
  return fmt::format("{} does not support {} as asked. {}", profile.name,
                     call.operation.algorithm.name(), rule_sentence(rule));
}

Report explain(const OneOperation& question, const Profile& profile) {
  const std::vector<Call> calls = question.calls();
  const Call& call = calls.back();
  check_can_be_explained(call, profile);
  const Breakdown cost = break_down(profile, calls);
  UnpricedWork unpriced;
  if (profile.has_device()) {
    unpriced.note(profile, call);
  }
  const auto assumed = assumed_share(profile, cost.total(), [&](const Profile& other) {
    return break_down(other, calls).total();
  });
  const std::uint64_t key_bits = call.operation.key_bits;
  Report report{
      .name = {"explain", "One operation, term by term"},
      .facts = {{{"profile", "Profile"}, profile.name},
                {{"algorithm", "Algorithm"}, std::string(call.operation.algorithm.name())},
                {{"key_bits", "Key bits"}, key_bits == 0 ? Cell() : Cell(key_bits)},
                {{"bytes", "Bytes in"}, call.in.size + call.extra_in},
                {{"output_bytes", "Bytes out"}, call.out.size},
                {{"calls", "Calls"}, cost.calls},
                {{"requests", "Requests"}, cost.requests},
                {{"seconds", unpriced.only_adds() ? "Time, at least" : "Time"},
                 unless_unknown(cost.total(), unpriced.empty())},
                {{"unpriced", "No price for"}, unpriced_names(unpriced)},
                assumed_fact(assumed, "Assumed"),
                {{"bus_seconds", ""}, cost.bus},
                {{"compute_seconds", ""}, cost.compute}},
      .tables = {terms_of(cost)},
      .findings = {finding_on_cost(cost, unpriced)}};
  if (!unpriced.empty()) {
    report.notes.push_back(unpriced_note(profile, unpriced));
  }
  if (profile[call.operation.algorithm].rounds_share > 0) {
    report.notes.push_back(note_on_rounds(call.operation.algorithm, profile, cost));
  }
  if (const Spread& spread = profile[call.operation.algorithm].spread; !spread.empty()) {
    report.notes.push_back(fmt::format(
        "The time varies: the service is {:.3g} times this at the median, and {:.3g} times at p99.",
        factor_at(spread, 50), factor_at(spread, 99)));
  } else if (profile.device.jitter > 0) {
    report.notes.emplace_back("The device has jitter; this is its mean time.");
  }
  if (cost.requests > 0 && profile.device.arrival_interval > cost.total()) {
    report.notes.push_back(fmt::format("Back to back, the rate limit allows one request in {}.",
                                       to_text(profile.device.arrival_interval)));
  }
  return report;
}

}  // namespace p11emu::clients
