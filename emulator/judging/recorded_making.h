#pragma once

#include "emulator/judging/token_model.h"
#include "emulator/rules/rulebook.h"
#include "emulator/trace/traced_call.h"

namespace p11emu {

// A recorded call that makes one object or a pair, or changes one: what the device would make of
// its templates, and how that would sit among the token's other objects.
class RecordedMaking {
 public:
  // Whether the call is one, and the trace has its templates.
  static bool suits(const TracedCall& traced);

  // `token` is null if that cannot be followed. `original` is the model's object of `traced.key`,
  // if it has one.
  RecordedMaking(const rules::Rulebook& rulebook, const TracedCall& traced, TokenModel* token,
                 const Viewer& viewer, HeldObject* original);

  // As the program asked for it.
  [[nodiscard]] const rules::ObjectFacts& facts(std::size_t half) const { return asked_[half]; }
  [[nodiscard]] std::span<const HeldObject> objects() const { return {objects_.data(), halves()}; }

  // Applies the decision's changes, in place of any earlier ones. Counts are unknown until then.
  void draft(const rules::Decision& decision);

  // As those of rules::Evidence.
  [[nodiscard]] rules::Fact count(std::size_t half, rules::Topic counter,
                                  const rules::Check* classes) const;
  [[nodiscard]] rules::Truth is_taken(std::size_t half, CK_ATTRIBUTE_TYPE attribute,
                                      bool in_class) const;

  // Tells the token of a call that succeeded in the trace, and that the device carries out unless
  // it is `ignored_by` a rule. In the device's `own_trace`, the changes have been made.
  void commit(const rules::Rule* ignored_by, bool own_trace);

 private:
  struct Replaced {
    TokenModel::Place place;
    const rules::Rule* rule;
    rules::Truth truth;
  };

  [[nodiscard]] std::size_t halves() const { return traced_.templates.size(); }
  void apply(const rules::Rule& rule, std::size_t half, bool is_certain);
  void set(const HeldObject::Alteration& alteration, const TracedValue& value, std::size_t half,
           bool is_certain);
  std::optional<TracedValue> value_of(const rules::Assignment& assignment);
  void find_replaced(const rules::Rule& rule, std::size_t half, rules::Truth applies);

  const TracedCall& traced_;
  TokenModel* token_;
  Viewer viewer_;
  HeldObject* original_;
  std::array<rules::ObjectFacts, 2> asked_;
  bool is_drafted_ = false;
  std::array<HeldObject, 2> objects_;
  std::array<std::vector<CK_ATTRIBUTE_TYPE>, 2> settled_;
  rules::Truth makes_public_key_ = rules::Truth::kNo;
  // Both halves of a pair get the same random bytes.
  std::uint32_t random_name_ = 0;
  std::vector<Replaced> replaced_;
};

}  // namespace p11emu
