#include "emulator/rules/rulebook.h"

#include <algorithm>

#include "common/cryptoki/mechanisms.h"
#include "emulator/rules/implied_rules.h"
#include "emulator/rules/parameters.h"

namespace p11emu::rules {
namespace {

// Holds rules against one call, or one half of it.
class Matcher {
 public:
  explicit Matcher(const Evidence& call) : call_(call) {}

  Truth matches(const Rule& rule) {
    Truth truth = holds(rule.when.conditions, rule);
    if (truth == Truth::kNo) [[likely]] {
      return truth;
    }
    if (!rule.when_any.empty()) {
      Truth any = Truth::kNo;
      for (auto each = rule.when_any.begin(); each != rule.when_any.end() && any != Truth::kYes;
           ++each) {
        any = std::max(any, holds(*each, rule));
      }
      truth = std::min(truth, any);
    }
    for (auto each = rule.unless.begin(); each != rule.unless.end() && truth != Truth::kNo;
         ++each) {
      const Truth excepted = holds(*each, rule);
      truth = excepted == Truth::kYes ? Truth::kNo : excepted == Truth::kNo ? truth : excepted;
    }
    return truth;
  }

 private:
  Truth holds(const Clause& clause, const Rule& rule) {
    return clause.calls.contains(call_.function) ? holds(clause.conditions, rule) : Truth::kNo;
  }

  Truth holds(const std::vector<Condition>& conditions, const Rule& rule) {
    Truth truth = Truth::kYes;
    for (auto each = conditions.begin(); each != conditions.end() && truth != Truth::kNo; ++each) {
      truth = std::min(truth, holds(*each, rule));
    }
    return truth;
  }

  Truth holds(const Condition& condition, const Rule& rule) {
    const auto passed_by = [&](const Fact& fact) {
      return passes(condition.check, fact, condition.selector, call_);
    };
    const Topic topic = condition.selector.topic;
    if (topic == Topic::kMechanism) {
      return passed_by(call_.mechanism);
    }
    if (topic == Topic::kLacks) {
      lack_ = lack_ ? lack_ : lack_in(call_);
      return passed_by(*lack_);
    }
    if (topic == Topic::kRunning) {
      return holds_for_any_bit(condition);
    }
    if (topic == Topic::kAttributeType) {
      const auto attributes = call_.attributes();
      if (!attributes || attributes->empty()) {
        return passed_by(attributes ? Fact::absent() : Fact());
      }
      return truth_of(std::ranges::any_of(*attributes, [&](const CK_ATTRIBUTE& each) {
        return passed_by(Fact::of(each.type)) == Truth::kYes;
      }));
    }
    return passed_by(counts_objects(topic)
                         ? call_.count(topic, rule.check_of({Subject::kMade, Topic::kClass}))
                         : call_.fact(condition.selector));
  }

  [[nodiscard]] Truth holds_for_any_bit(const Condition& condition) const {
    const Fact set = call_.fact(condition.selector);
    if (!set.is_number()) {
      return passes(condition.check, set, condition.selector, call_);
    }
    for (unsigned word = 0; word <= static_cast<unsigned>(Underway::kVerify); ++word) {
      if ((set.number >> word & 1U) != 0 && passes(condition.check, word)) {
        return Truth::kYes;
      }
    }
    return Truth::kNo;
  }

  const Evidence& call_;
  std::optional<Fact> lack_;
};

// Whether a call with this mechanism can get past the selectors that depend on it alone.
bool can_hold(const Clause& clause, CK_MECHANISM_TYPE mechanism, const Offer& offer) {
  return std::ranges::all_of(clause.conditions, [&](const Condition& each) {
    const auto can_pass = [&](const Fact& fact) {
      return passes(each.check, fact, each.selector, Evidence(Function{})) != Truth::kNo;
    };
    if (each.selector.subject == Subject::kParameter) {
      return parameter_has(offer.stands_for.value_or(mechanism), each.selector.topic) ||
             can_pass(Fact::absent());
    }
    if (each.selector.topic == Topic::kLacks) {
      using enum Lack;
      return std::ranges::any_of(
          std::array{kNothing, kMechanism, kUse, kBits, kCurve, kMultipart, kParameterSet},
          [&](Lack lack) { return can_lack(offer, lack) && can_pass(Fact::of(lack)); });
    }
    return each.selector.topic != Topic::kMechanism || can_pass(Fact::of(mechanism));
  });
}

bool can_match(const Rule& rule, CK_MECHANISM_TYPE mechanism, const Offer& offer) {
  const auto holds = [&](const Clause& clause) { return can_hold(clause, mechanism, offer); };
  return holds(rule.when) && (rule.when_any.empty() || std::ranges::any_of(rule.when_any, holds));
}

// Otherwise a program could get round a rule about C_WrapKey or C_Verify by using version 3.2.
bool covers(const Rule& rule, Function function) {
  return rule.when.calls.contains(function) || rule.when.calls.contains(older_form_of(function));
}

bool is_about(const Rule& rule, const Evidence& call) {
  return covers(rule, call.function) && Matcher(call).matches(rule) == Truth::kYes;
}

bool is_ruled_out(const Offer* offer, std::size_t place) {
  return offer != nullptr && !offer->is_ruled_out.empty() && offer->is_ruled_out[place] != 0;
}

}  // namespace

Rulebook::Rulebook(const Profile& profile) : profile_(profile) {
  const Behaviour& behaviour = profile.behaviour;
  for (const MechanismAlgorithms& known : known_mechanisms()) {
    mechanisms_.push_back(known.mechanism);
  }
  for (const VendorName& vendor : behaviour.vendor) {
    if (vendor.name.starts_with("CKM")) {
      mechanisms_.push_back(vendor.number);
    }
  }
  for (const auto& [mechanism, entry] : behaviour.mechanisms.entries) {
    mechanisms_.push_back(mechanism);
  }
  std::ranges::sort(mechanisms_);
  mechanisms_.erase(std::ranges::unique(mechanisms_).begin(), mechanisms_.end());
  for (const CK_MECHANISM_TYPE mechanism : mechanisms_) {
    offers_.push_back(offer_of(profile, mechanism));
  }
  offers_.push_back(offer_of(profile, CK_UNAVAILABLE_INFORMATION));

  implied_ = implied_rules(profile, offers_);
  for (const Rule& rule : behaviour.rules) {
    if (behaviour.login.check_pins || !is_about_pins(rule)) {
      rules_.push_back(&rule);
    }
  }
  for (const Rule& rule : implied_) {
    rules_.push_back(&rule);
  }
  for (std::size_t place = 0; place < rules_.size(); ++place) {
    counts_objects_ = counts_objects_ || rules_[place]->asks_about(rules::counts_objects);
    if (rules_[place]->amends_refusals()) {
      amending_.push_back(rules_[place]);
      continue;
    }
    for (const Function function : all_functions()) {
      // A device looks no further at a function that it lacks.
      const bool is_lacking = is_of_version_3_2(function) && !behaviour.identity.has_version_3_2();
      if (covers(*rules_[place], function) &&
          (!is_lacking || rules_[place]->name == kNoVersion32)) {
        by_function_[function].push_back(static_cast<std::uint16_t>(place));
      }
    }
  }
  for (std::size_t index = 0; index < mechanisms_.size(); ++index) {
    if (Offer& offer = offers_[index]; offer.uses != 0) {
      for (const Rule* rule : rules_) {
        offer.is_ruled_out.push_back(can_match(*rule, mechanisms_[index], offer) ? 0 : 1);
      }
    }
  }
}

Decision Rulebook::decide(const Evidence& call) const {
  Decision decision;
  const std::array halves = {&call, call.second == nullptr ? &call : call.second};
  std::array matchers = {Matcher(*halves[0]), Matcher(*halves[1])};
  const std::size_t count = call.second == nullptr ? 1 : 2;
  for (const std::uint16_t place : by_function_[call.function]) {
    const Rule* rule = rules_[place];
    for (std::size_t half = 0; half < count; ++half) {
      const Truth truth =
          is_ruled_out(halves[half]->offer, place) ? Truth::kNo : matchers[half].matches(*rule);
      if (truth == Truth::kNo) [[likely]] {
        continue;
      }
      if (truth == Truth::kYes && rule->code) {
        return {.rule = rule, .doubt = decision.doubt, .may_be_ignored = decision.may_be_ignored};
      }
      if (rule->is_unknown) {
        decision.unknown = decision.unknown != nullptr ? decision.unknown : rule;
      } else if (!rule->code) {
        (truth == Truth::kYes ? decision.changes : decision.possible_changes)
            .push_back({rule, half == 1});
      } else if (rule->code == CKR_OK) {
        decision.may_be_ignored = true;
      } else if (decision.doubt == nullptr) {
        decision.doubt = rule;
      }
    }
  }
  return decision;
}

bool Rulebook::may_concern(Function function, CK_MECHANISM_TYPE mechanism) const {
  const std::vector<std::uint16_t>& places = by_function_[function];
  const Offer* offered = places.empty() ? nullptr : &offer(mechanism);
  return std::ranges::any_of(places,
                             [&](std::size_t place) { return !is_ruled_out(offered, place); });
}

CK_RV Rulebook::recoded(const Evidence& call, CK_RV code) const {
  for (const Rule* rule : amending_) {
    for (const auto& [from, to] : rule->recodings) {
      if (from == code && is_about(*rule, call)) {
        return to;
      }
    }
  }
  return code;
}

bool Rulebook::tolerates(const Evidence& call, Tolerance mistake) const {
  return std::ranges::any_of(amending_, [&](const Rule* rule) {
    return std::ranges::count(rule->tolerances, mistake) != 0 && is_about(*rule, call);
  });
}

const Offer& Rulebook::offer(CK_MECHANISM_TYPE mechanism) const {
  const auto found = std::ranges::lower_bound(mechanisms_, mechanism);
  return found != mechanisms_.end() && *found == mechanism ? offers_[found - mechanisms_.begin()]
                                                           : offers_.back();
}

bool has_behaviour(const Profile& profile) {
  return profile.behaviour != Behaviour() || !profile.device.multipart ||
         profile.device.max_sessions ||
         !std::ranges::all_of(profile.algorithms, &AlgorithmProfile::supported);
}

bool is_about_pins(const Rule& rule) {
  return rule.asks_about([](Topic topic) { return topic == Topic::kPin; });
}

}  // namespace p11emu::rules
