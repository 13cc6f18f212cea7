#include "emulator/judging/recorded_call.h"

#include <vector>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/curves.h"
#include "common/cryptoki/key_bits.h"
#include "common/cryptoki/parameter_sets.h"
#include "emulator/judging/recorded_making.h"
#include "emulator/operation.h"
#include "emulator/rules/parameters.h"

namespace p11emu {
namespace {

using rules::Fact;
using rules::Subject;
using rules::Topic;

// One way to fill in what the trace leaves open.
struct Guess {
  Fact curve;
  // CKA_TOKEN, in a template that did not set it to true.
  Fact token;
};

std::optional<CK_KEY_TYPE> key_type_of(const Operation& operation) {
  const Algorithm algorithm = operation.algorithm;
  if (size_attribute_of(algorithm) == CKA_MODULUS) {
    return CKK_RSA;
  }
  if (algorithm == "ecdsa-sign" || algorithm == "ecdsa-verify" ||
      operation.mechanism == CKM_EC_KEY_PAIR_GEN) {
    return CKK_EC;
  }
  if (algorithm == "eddsa-sign" || algorithm == "eddsa-verify" ||
      operation.mechanism == CKM_EC_EDWARDS_KEY_PAIR_GEN) {
    return CKK_EC_EDWARDS;
  }
  return algorithm.is_a("aes") || operation.mechanism == CKM_AES_KEY_GEN
             ? std::optional<CK_KEY_TYPE>(CKK_AES)
             : std::nullopt;
}

// What a trace leaves empty is unknown, unless such an object has none.
Fact fact_of_stored(const TracedObject& object, const rules::Selector& selector,
                    const rules::Behaviour& behaviour, CK_MECHANISM_TYPE mechanism) {
  const rules::ObjectFacts& facts = object.facts;
  if (!facts.object_class) {
    return {};
  }
  const CK_ATTRIBUTE_TYPE type = selector.attribute;
  if (selector.topic == Topic::kAttributeValue) {
    const std::optional<bool> flag = object.flag(type);
    return !class_can_have(*facts.object_class, type)         ? Fact::absent()
           : flag                                             ? Fact::of(*flag)
           : type == CKA_ID                                   ? object.id.fact()
           : type == CKA_LABEL                                ? object.label.fact()
           : type == CKA_CLASS                                ? Fact::of(facts.object_class)
           : !facts.key_type                                  ? Fact()
           : type == CKA_KEY_TYPE                             ? Fact::of(facts.key_type)
           : type == CKA_PARAMETER_SET && facts.parameter_set ? Fact::of(facts.parameter_set)
           : behaviour.binding && type == behaviour.binding->attribute ? Fact::of(facts.bound)
                                                                       : Fact();
  }
  const Fact fact = fact_of_object(facts, selector.topic, behaviour, mechanism);
  const bool is_missing = !facts.key_type ? rules::is_key_class(*facts.object_class)
                          : selector.topic == Topic::kBits
                              ? !facts.curve && !facts.parameter_set
                              : selector.topic == Topic::kCurve &&
                                    size_attribute_of_key(*facts.key_type) == CKA_EC_PARAMS;
  return fact.form == Fact::Form::kAbsent && is_missing ? Fact() : fact;
}

// A call, or the second half of one: of a dual call, an encrypt-then-MAC or a key pair.
class RecordedHalf final : public rules::Evidence {
 public:
  RecordedHalf(const rules::Rulebook& rulebook, Function called, const Call& call, bool is_second,
               const Circumstances& circumstances, const Guess& guess)
      : Evidence(called),
        behaviour_(rulebook.profile().behaviour),
        call_(call),
        operation_(is_second && call.second.role != Role::kOther ? call.second : call.operation),
        is_second_(is_second),
        circumstances_(circumstances),
        guess_(guess) {
    if (call.second.role != Role::kOther) {
      use = rules::use_of(function_of(CallKind::kSingle, operation_.role));
    }
    is_new_key = circumstances.is_new_key;
    is_update = call.kind == CallKind::kUpdate || call.kind == CallKind::kDualUpdate;
    if (operation_.mechanism) {
      mechanism = Fact::of(*operation_.mechanism);
      offer = &rulebook.offer(*operation_.mechanism);
    } else if (use != 0 && operation_.algorithm != Algorithm()) {
      offer = &by_algorithm_.emplace(rules::offer_of(rulebook.profile(), operation_));
    } else if (circumstances.making != nullptr) {
      mechanism = Fact::absent();
    }
  }

  [[nodiscard]] Fact fact(const rules::Selector& selector) const override {
    const TracedCall* traced = circumstances_.traced;
    const TracedObject* second_key =
        traced != nullptr && traced->second_key ? &*traced->second_key : nullptr;
    switch (selector.subject) {
      case Subject::kCall:
        return fact_of_call(selector.topic);
      case Subject::kMade:
        return fact_of_made(selector);
      case Subject::kOther:
        return circumstances_.making != nullptr
                   ? stated(traced->templates[traced->templates.size() - 1 - half()], selector)
                   : Fact();
      case Subject::kKey:
        if (const TracedObject* key = is_second_ ? second_key : circumstances_.key) {
          return fact_of_stored(*key, selector, behaviour_, mechanism.number);
        }
        return operation_.role == Role::kDigest ? Fact::absent() : inferred(selector);
      case Subject::kWrapped:
        return second_key != nullptr
                   ? fact_of_stored(*second_key, selector, behaviour_, mechanism.number)
                   : Fact();
      default:
        return fact_of_parameter(selector.topic);
    }
  }

  [[nodiscard]] std::optional<std::span<const CK_ATTRIBUTE>> attributes() const override {
    const TracedCall* traced = circumstances_.traced;
    if (traced == nullptr || traced->templates.size() <= half()) {
      return std::nullopt;
    }
    if (const auto& given = traced->templates[half()].attributes; types_.empty()) {
      types_.reserve(given.size());
      for (const TracedAttribute& attribute : given) {
        types_.push_back({attribute.type, nullptr, 0});
      }
    }
    return types_;
  }

  [[nodiscard]] Fact count(Topic counter, const rules::Check* classes) const override {
    const RecordedMaking* making = circumstances_.making;
    return making != nullptr ? making->count(half(), counter, classes) : Fact();
  }

  [[nodiscard]] rules::Truth is_taken(CK_ATTRIBUTE_TYPE attribute, bool in_class) const override {
    const RecordedMaking* making = circumstances_.making;
    return making != nullptr ? making->is_taken(half(), attribute, in_class)
                             : rules::Truth::kUnknown;
  }

 private:
  [[nodiscard]] std::size_t half() const {
    return is_second_ && function == Function::C_GenerateKeyPair ? 1 : 0;
  }

  [[nodiscard]] Fact fact_of_made(const rules::Selector& selector) const {
    const RecordedMaking* making = circumstances_.making;
    if (making == nullptr) {
      if (selector.topic == Topic::kAttributeValue && selector.attribute == CKA_TOKEN) {
        const std::optional<bool> asks = circumstances_.asks_for_token[half()];
        return !asks ? Fact() : *asks ? Fact::of(true) : guess_.token;
      }
      return rules::generates_keys(function) ? inferred(selector) : Fact();
    }
    const TracedTemplate& given = circumstances_.traced->templates[half()];
    return selector.topic == Topic::kAttributeValue ? stated(given, selector)
           : selector.topic == Topic::kRepeated     ? Fact::of(rules::has_repeats(given.attributes))
           : rules::changes_stored(function)
               ? fact_of_stored(circumstances_.traced->key, selector, behaviour_, 0)
               : fact_of_object(making->facts(half()), selector.topic, behaviour_, 0);
  }

  [[nodiscard]] Fact stated(const TracedTemplate& given, const rules::Selector& selector) const {
    const TracedValue* value = given.find(selector.attribute);
    if (value == nullptr || value->form != TracedValue::Form::kBytes) {
      return value == nullptr ? Fact::absent() : value->fact();
    }
    if (selector.attribute >= CKA_VENDOR_DEFINED && value->length == sizeof(CK_ULONG)) {
      return Fact::between(TracedAttribute::kGreatestOfVendor + 1, UINT64_MAX);
    }
    auto& bytes = exponents_[selector.subject == Subject::kOther ? 1 : 0];
    if (value->number == 0 || value->length > bytes.size()) {
      return value->fact();
    }
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      bytes[bytes.size() - 1 - index] = static_cast<std::uint8_t>(value->number >> 8 * index);
    }
    return Fact::of_bytes(std::span(bytes).last(value->length));
  }

  [[nodiscard]] Fact fact_of_parameter(Topic topic) const {
    const TracedCall* traced = circumstances_.traced;
    if (!mechanism.is_number()) {
      return {};
    }
    rules::ParameterFields fields;
    if (traced != nullptr && traced->parameter) {
      std::ranges::transform(*traced->parameter, fields.begin(), &TracedValue::fact);
    }
    return rules::parameter_fact(offer->stands_for.value_or(mechanism.number), fields, topic);
  }

  template <class Number>
  static Fact if_known(const std::optional<Number>& number) {
    return number ? Fact::of(*number) : Fact();
  }

  [[nodiscard]] Fact fact_of_call(Topic topic) const {
    const ByteCount bytes = (function == Function::C_GenerateRandom ? call_.out : call_.in).size;
    const auto& earlier = circumstances_.earlier;
    switch (topic) {
      case Topic::kBytes:
        return Fact::of(bytes.count());
      case Topic::kTotalBytes:
        return earlier ? Fact::of((earlier->input + bytes).count()) : Fact();
      case Topic::kUpdated:
        return earlier ? Fact::of(earlier->has_update) : Fact();
      case Topic::kUser:
        return if_known(circumstances_.user);
      case Topic::kLogins:
        return circumstances_.logins;
      case Topic::kSession:
        return if_known(circumstances_.access);
      case Topic::kInFlight:
      case Topic::kPerSecond:
        if (circumstances_.traffic != nullptr) {
          const Traffic met = (*circumstances_.traffic)();
          return Fact::of(topic == Topic::kInFlight ? met.in_flight : met.per_second);
        }
        return circumstances_.is_untimed ? Fact::of(1) : Fact();
      case Topic::kLogin:
        return if_known(circumstances_.login);
      case Topic::kActive:
        return if_known(circumstances_.busy);
      case Topic::kRunning:
        return if_known(circumstances_.running);
      case Topic::kSessions:
        return if_known(circumstances_.sessions);
      case Topic::kOwnSessions:
        return if_known(circumstances_.own_sessions);
      default:
        return {};
    }
  }

  // About a key that the trace does not describe, from its size and its mechanism.
  [[nodiscard]] Fact inferred(const rules::Selector& selector) const {
    if (const ParameterSet* set = operation_.algorithm.parameter_set()) {
      const bool is_set =
          selector.topic == Topic::kAttributeValue && selector.attribute == CKA_PARAMETER_SET;
      return is_set                              ? Fact::of(set->number)
             : selector.topic == Topic::kKeyType ? Fact::of(set->key_type)
                                                 : Fact();
    }
    const std::uint32_t bits =
        operation_.key_bits != 0 ? operation_.key_bits : operation_.algorithm.key_bits();
    switch (selector.topic) {
      case Topic::kBits:
        return bits == 0 || circumstances_.key_size_is_assumed ? Fact() : Fact::of(bits);
      case Topic::kCurve:
        return guess_.curve;
      case Topic::kKeyType:
        return if_known(key_type_of(operation_));
      case Topic::kClass:
        return use == CKF_GENERATE_KEY_PAIR
                   ? Fact::of(is_second_ ? CKO_PRIVATE_KEY : CKO_PUBLIC_KEY)
               : operation_.algorithm == "secret-keygen" ? Fact::of(CKO_SECRET_KEY)
                                                         : Fact();
      default:
        return {};
    }
  }

  const rules::Behaviour& behaviour_;
  const Call& call_;
  const Operation& operation_;
  bool is_second_;
  const Circumstances& circumstances_;
  const Guess& guess_;
  std::optional<rules::Offer> by_algorithm_;
  // What facts point into.
  mutable std::vector<CK_ATTRIBUTE> types_;
  mutable std::array<std::array<std::uint8_t, 8>, 2> exponents_{};
};

std::vector<Fact> possible_curves(const Operation& operation) {
  std::vector<Fact> curves;
  const std::optional<CK_KEY_TYPE> type = key_type_of(operation);
  for (std::size_t index = 0; index < named_curves().size(); ++index) {
    const NamedCurve& curve = named_curves()[index];
    if (curve.bits == operation.key_bits && type.value_or(curve.key_type) == curve.key_type) {
      curves.push_back(Fact::of(index + 1));
    }
  }
  return curves;
}

// Empty if nothing is open that has only a few values.
std::vector<Guess> guesses_about(const Call& call, const Circumstances& circumstances) {
  std::vector<Fact> curves;
  if (size_attribute_of(call.operation.algorithm) == CKA_EC_PARAMS &&
      !circumstances.key_size_is_assumed && circumstances.key == nullptr) {
    curves = possible_curves(call.operation);
  }
  const auto [first, second] = circumstances.asks_for_token;
  const bool token_is_open = !first.value_or(true) || !second.value_or(true);
  if (token_is_open && curves.empty()) {
    curves.emplace_back();
  }
  std::vector<Guess> guesses;
  for (const Fact& curve : curves) {
    guesses.push_back({curve, Fact::of(false)});
    if (token_is_open) {
      guesses.push_back({curve, Fact::absent()});
    }
  }
  return guesses;
}

}  // namespace

rules::Decision decide_recorded(const rules::Rulebook& rulebook, const Call& call,
                                const Circumstances& circumstances) {
  const bool is_batched = call.kind == CallKind::kSingle &&
                          (call.function == Function{} || call.function == Function::C_SubmitBatch);
  const Function function =
      is_batched ? function_of(call.kind, call.operation.role) : call.function;
  const auto decide = [&](const Guess& guess) {
    RecordedHalf first(rulebook, function, call, /*is_second=*/false, circumstances, guess);
    std::optional<RecordedHalf> second;
    if (call.second.role != Role::kOther || function == Function::C_GenerateKeyPair) {
      first.second =
          &second.emplace(rulebook, function, call, /*is_second=*/true, circumstances, guess);
    }
    return rulebook.decide(first);
  };
  rules::Decision unguessed = decide({});
  const std::vector<Guess> guesses =
      unguessed.rule == nullptr && unguessed.doubt != nullptr && circumstances.making == nullptr
          ? guesses_about(call, circumstances)
          : std::vector<Guess>();
  if (guesses.empty()) {
    return unguessed;
  }
  rules::Decision found;
  bool all_are_refused = true;
  for (const Guess& guess : guesses) {
    const rules::Decision each = decide(guess);
    all_are_refused = all_are_refused && each.rule != nullptr;
    found.rule = found.rule != nullptr ? found.rule : each.rule;
    found.doubt = found.doubt != nullptr ? found.doubt : each.doubt;
    found.unknown = found.unknown != nullptr ? found.unknown : each.unknown;
  }
  return all_are_refused || found.rule == nullptr ? found : rules::Decision{.doubt = found.rule};
}

}  // namespace p11emu
