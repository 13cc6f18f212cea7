// The one place that decides what a device does with a call, live or in a trace.
#pragma once

#include <utility>
#include <vector>

#include "emulator/profile.h"
#include "emulator/rules/evidence.h"
#include "emulator/rules/offer.h"

namespace p11emu::rules {

struct Decision {
  struct Change {
    const Rule* rule;
    // Whether it is for Evidence::second.
    bool is_second;
  };

  // The rule that refuses or ignores the call, or null.
  const Rule* rule = nullptr;
  // The first rule before that one which would refuse, had the evidence been whole and matched.
  const Rule* doubt = nullptr;
  // What to do to a call that goes ahead, in order.
  std::vector<Change> changes{};
  // For a call that goes ahead: the first rule which says, or may say, that its outcome is unknown.
  const Rule* unknown = nullptr;
  // Whether whole evidence might have had the call ignored.
  bool may_be_ignored = false;
  // The changes that it might have added.
  std::vector<Change> possible_changes{};

  // Gives `visit` the rule of each change, its half (1 for Evidence::second), and whether it is
  // made. The certain ones come first.
  template <class Visit>
  void for_each_change(Visit visit) const {
    for (const Change& each : changes) {
      visit(*each.rule, each.is_second ? 1 : 0, Truth::kYes);
    }
    for (const Change& each : possible_changes) {
      visit(*each.rule, each.is_second ? 1 : 0, Truth::kUnknown);
    }
  }
};

// A profile's rules and mechanisms, laid out for quick look-up. It never changes.
class Rulebook {
 public:
  // Keeps a reference to `profile`.
  explicit Rulebook(const Profile& profile);
  Rulebook(const Rulebook&) = delete;
  Rulebook& operator=(const Rulebook&) = delete;

  // It never refuses on a fact that is unknown.
  [[nodiscard]] Decision decide(const Evidence& call) const;

  // What the device gives where the token below has refused a call with `code`.
  [[nodiscard]] CK_RV recoded(const Evidence& call, CK_RV code) const;
  // Whether the device lets this mistake pass in the call.
  [[nodiscard]] bool tolerates(const Evidence& call, Tolerance mistake) const;

  // False if decide() would let any such call pass, whatever else is known of it.
  [[nodiscard]] bool may_concern(Function function, CK_MECHANISM_TYPE mechanism) const;
  [[nodiscard]] bool counts_objects() const { return counts_objects_; }
  [[nodiscard]] const Offer& offer(CK_MECHANISM_TYPE mechanism) const;
  // The profile's own that are switched on, then those that follow from its list and limits.
  [[nodiscard]] const std::vector<const Rule*>& rules() const { return rules_; }
  [[nodiscard]] const Profile& profile() const { return profile_; }

 private:
  const Profile& profile_;
  // Sorted.
  std::vector<CK_MECHANISM_TYPE> mechanisms_;
  // One for each of those, and a last one for any other.
  std::vector<Offer> offers_;
  std::vector<Rule> implied_;
  std::vector<const Rule*> rules_;
  // Those of them that recode or tolerate.
  std::vector<const Rule*> amending_;
  bool counts_objects_ = false;
  // Places in rules_.
  PerFunction<std::vector<std::uint16_t>> by_function_{};
};

// Whether the device answers any call otherwise than the token below it would.
bool has_behaviour(const Profile& profile);

// Whether a rule asks about the PIN, and so needs `check_pins`.
bool is_about_pins(const Rule& rule);

}  // namespace p11emu::rules
