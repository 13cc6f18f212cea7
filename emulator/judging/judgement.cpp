#include "emulator/judging/judgement.h"

#include <map>
#include <tuple>

#include "emulator/judging/judge.h"
#include "emulator/trace/descriptions.h"
#include "emulator/trace/traced_call.h"

namespace p11emu {
namespace {

// Of the key that a call uses, or else of the object that it makes.
const rules::ObjectFacts& facts_for_use(const Call& call, const TracedCall& traced) {
  static constexpr rules::ObjectFacts kNone;
  return call.operation.mechanism && traced.key.handle != 0 ? traced.key.facts
         : !traced.templates.empty()                        ? traced.templates.back().facts
                                                            : kNone;
}

// Counts calls by what they have in common.
class Tallies {
 public:
  using Objections = std::vector<Judgement::Objection>;

  Judgement::Use& use_of(const Call& call, const TracedCall& traced) {
    const rules::ObjectFacts& facts = facts_for_use(call, traced);
    const std::optional<std::uint32_t> mechanism = call.operation.mechanism;
    const Function function = mechanism ? Function{} : call.function;
    constexpr std::uint64_t kNone = UINT64_MAX;
    Facts exact = {mechanism ? *mechanism : kNone - number_of(function),
                   facts.object_class.value_or(kNone), facts.key_type.value_or(kNone),
                   facts.bits.value_or(0), facts.curve.value_or(0)};
    if (exact != last_facts_) {
      auto found = by_facts_.find(exact);
      if (found == by_facts_.end() && by_facts_.size() >= Judgement::kMostKinds) {
        return result.uses[place_of({.function = call.function})];
      }
      if (found == by_facts_.end()) {
        found =
            by_facts_.emplace(exact, place_of({mechanism, call.function, kind_of_object(facts)}))
                .first;
      }
      std::tie(last_facts_, last_place_) = *found;
    }
    return result.uses[last_place_];
  }

  void object(Objections& objections, const Call& call, const TracedCall& traced,
              std::uint64_t code, const RuleText& rule, const Judgement::Place& place) {
    const Function function = traced.call.function;
    const auto kind_with = [&](std::optional<std::uint32_t> mechanism) {
      return std::tuple(&objections == &result.refusals, function, mechanism, code, rule.name);
    };
    auto found = objections_.find(kind_with(call.operation.mechanism));
    if (found == objections_.end()) {
      const auto mechanism =
          objections_.size() < Judgement::kMostKinds ? call.operation.mechanism : std::nullopt;
      bool is_new = false;
      std::tie(found, is_new) = objections_.emplace(kind_with(mechanism), objections.size());
      if (is_new) {
        objections.push_back({function, mechanism, code, std::string(rule.name),
                              std::string(rule.why), std::string(rule.instead),
                              std::string(rule.source), describe_subject(traced), place});
      }
    }
    ++objections[found->second].count;
  }

  Judgement result;

 private:
  using Facts = std::array<std::uint64_t, 5>;

  // The halves of a pair are one kind of key.
  std::size_t place_of(const Judgement::Use& use) {
    const auto [found, is_new] = by_words_.try_emplace(
        {use.mechanism, use.mechanism ? Function{} : use.function, use.key}, result.uses.size());
    if (is_new) {
      result.uses.push_back(use);
    }
    return found->second;
  }

  std::map<Facts, std::size_t> by_facts_;
  std::optional<Facts> last_facts_;
  std::size_t last_place_ = 0;
  std::map<std::tuple<std::optional<std::uint32_t>, Function, std::string>, std::size_t> by_words_;
  std::map<std::tuple<bool, Function, std::optional<std::uint32_t>, std::uint64_t, std::string>,
           std::size_t, std::less<>>
      objections_;
};

class Hearing {
 public:
  Hearing(const Trace& trace, const Profile& profile, const JudgingOptions& options,
          bool is_own_trace)
      : trace_(trace),
        index_(trace.index()),
        options_(options),
        is_own_trace_(is_own_trace),
        sessions_(index_, DeviceProfile()),
        judge_(profile, index_, sessions_, {options.key_sizes_are_assumed, true, is_own_trace}),
        calls_heard_(index_.threads.size()) {
    for (const TracedProcess& process : index_.processes) {
      is_counted_.push_back(!process.never_initialised &&
                            (!options.counts || options.counts(process)));
    }
  }

  Judgement run() && {
    trace_.for_each_call([&](const TracedThread& thread, const TracedCall& traced) {
      ++number_;
      sessions_.enter(thread.process, traced, traced.start);
      judge_.enter(thread.process, traced);
      hear(thread, traced.call, traced);
      for (const Call& operation : traced.batch) {
        hear(thread, operation, traced);
      }
      judge_.leave(thread.process, traced);
      tallies_.result.calls += is_counted_[thread.process] ? 1 : 0;
      if (++calls_heard_[&thread - index_.threads.data()] == thread.calls) {
        sessions_.end_thread(thread.process);
        judge_.end_thread(thread.process);
      }
    });
    return std::move(tallies_.result);
  }

 private:
  void hear(const TracedThread& thread, Call call, const TracedCall& traced) {
    judge_.resolve_alias(thread.process, call);
    const bool is_moot = !is_own_trace_ && judge_.follows_refusal(thread.process, call);
    rules::Decision decision =
        is_moot ? rules::Decision() : judge_.decide(thread.process, call, traced);
    if (!is_counted_[thread.process]) {
      return;
    }
    // The traced device may have refused it on evidence that the trace lacks.
    const bool was_refused = !traced.rule.empty() && !traced.injected;
    const bool refusal_stands =
        was_refused && (is_own_trace_ || (!refuses(decision.rule) && decision.doubt != nullptr &&
                                          judge_.was_recorded_here(thread.process)));
    if (refusal_stands) {
      decision = {.rule = rule_named(traced.rule.name)};
    } else if (is_own_trace_) {
      const bool has_failed = decision.rule != nullptr && call.outcome == Outcome::kRefused &&
                              (traced.result == decision.rule->code || !traced.batch.empty());
      decision.rule = has_failed ? decision.rule : nullptr;
      decision.doubt = nullptr;
    }

    Judgement& result = tallies_.result;
    Judgement::Use& use = tallies_.use_of(call, traced);
    const Judgement::Place place{number_, thread.process, thread.id, traced.start};
    ++use.calls;
    if (refusal_stands) {
      ++use.refused;
      tallies_.object(result.refusals, call, traced, traced.result, traced.rule, place);
    } else if (refuses(decision.rule) && !decision.may_be_ignored) {
      ++use.refused;
      tallies_.object(result.refusals, call, traced, *decision.rule->code, text_of(*decision.rule),
                      place);
    } else if (const rules::Rule* open = decision.doubt != nullptr ? decision.doubt
                                         : refuses(decision.rule)  ? decision.rule
                                                                   : decision.unknown) {
      ++use.unjudged;
      tallies_.object(result.unjudged, call, traced, open->code.value_or(CKR_OK), text_of(*open),
                      place);
    } else if (was_refused && !is_moot) {
      ++result.never_done;
    }
    if (options_.visit) {
      options_.visit(thread, traced, call, decision);
    }
  }

  // Null if the profile has none.
  [[nodiscard]] const rules::Rule* rule_named(std::string_view name) const {
    const std::vector<const rules::Rule*>& rules = judge_.rulebook().rules();
    const auto found = std::ranges::find(rules, name, &rules::Rule::name);
    return found == rules.end() ? nullptr : *found;
  }

  const Trace& trace_;
  const TraceIndex& index_;
  const JudgingOptions& options_;
  bool is_own_trace_;
  OpenSessions sessions_;
  Judge judge_;
  // By process, and by thread.
  std::vector<bool> is_counted_;
  std::vector<std::uint64_t> calls_heard_;
  std::uint64_t number_ = 0;
  Tallies tallies_;
};

}  // namespace

Judgement judge_trace(const Trace& trace, const Profile& profile, const JudgingOptions& options) {
  return Hearing(trace, profile, options, /*is_own_trace=*/false).run();
}

Judgement recorded_judgement(const Trace& trace, const Profile& profile,
                             const JudgingOptions& options) {
  return Hearing(trace, profile, options, /*is_own_trace=*/true).run();
}

}  // namespace p11emu
