#include "clients/calibrate/survey/learning/examples.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "common/cryptoki/attributes.h"
#include "emulator/rules/parameters.h"

namespace p11emu::clients::survey {
namespace {

// The length of the labels that the guard gives.
constexpr std::size_t kUsualLabel = 20;

using Facts = std::map<Feature, std::uint64_t>;

// These tell of the moment, and not of the call.
bool is_passing_trouble(CK_RV code) {
  return code == CKR_HOST_MEMORY || code == CKR_DEVICE_MEMORY || code == CKR_DEVICE_REMOVED ||
         code == CKR_TOKEN_NOT_PRESENT || code == CKR_SESSION_CLOSED ||
         code == CKR_SESSION_HANDLE_INVALID || code == CKR_BUFFER_TOO_SMALL ||
         code == CKR_CRYPTOKI_NOT_INITIALIZED || code > UINT32_MAX;
}

template <class Value>
void note(Facts& facts, const Feature& feature, Value value) {
  facts[feature] = static_cast<std::uint64_t>(value);
}

void note_object(Facts& facts, Subject subject, const rules::ObjectFacts& object) {
  const auto add = [&](Topic topic, const auto& value) {
    if (value) {
      note(facts, {Aspect::kValue, subject, topic}, *value);
    }
  };
  add(Topic::kClass, object.object_class);
  add(Topic::kKeyType, object.key_type);
  add(Topic::kBits, object.bits);
  add(Topic::kCurve, object.curve);
}

void note_template(Facts& facts, const Attributes& given) {
  for (const auto& [type, value] : given) {
    note(facts, in_template(type, Aspect::kGiven), true);
    if (attribute_form(type) == AttributeForm::kFlag) {
      note(facts, in_template(type), value != Bytes{CK_FALSE});
    } else if (type == CKA_PUBLIC_EXPONENT) {
      note(facts, in_template(type),
           std::accumulate(value.begin(), value.end(), 0ULL,
                           [](auto sum, auto byte) { return sum * 256 + byte; }));
    } else if (type == CKA_PARAMETER_SET) {
      note(facts, in_template(type), value_number(value).value_or(0));
    } else if (type == CKA_LABEL || type == CKA_ID || type == CKA_VALUE) {
      note(facts, in_template(type, Aspect::kLength), value.size());
    }
  }
}

void note_parameter(Facts& facts, const Move& move) {
  BuiltMechanism built(move);
  note(facts, of_call(Topic::kParameterBytes), built.get()->ulParameterLen);
  const auto fields = rules::fields_of(move.mechanism, built.parameter());
  if (!fields) {
    return;
  }
  const auto fact = [&](Topic topic) {
    return rules::parameter_fact(move.mechanism, *fields, topic);
  };
  for (const rules::SelectorSpelling& each : rules::spellings_of(Subject::kParameter)) {
    if (const rules::Fact found = fact(each.topic); found.form != rules::Fact::Form::kAbsent) {
      note(facts, of_parameter(each.topic, found.is_number() ? Aspect::kValue : Aspect::kLength),
           found.number);
    }
  }
  for (const auto& [topic, leader] :
       {std::pair(Topic::kMgf, Topic::kHash), {Topic::kSaltBytes, Topic::kHashBytes}}) {
    if (fact(topic).is_number()) {
      note(facts, of_parameter(topic, Aspect::kFollowsHash),
           fact(topic).number == fact(leader).number);
    }
  }
  if (rules::parameter_has(move.mechanism, Topic::kIv)) {
    note(facts, of_parameter(Topic::kIv, Aspect::kZeros),
         move.parameter.iv_is_zero || move.parameter.iv_bytes == 0);
  }
}

std::optional<rules::Underway> begun_by(Function function) {
  using enum Function;
  constexpr std::array kStarts = {C_EncryptInit, C_DecryptInit, C_DigestInit, C_SignInit,
                                  C_VerifyInit};
  const auto* const found = std::ranges::find(kStarts, function);
  return found == kStarts.end()
             ? std::nullopt
             : std::optional(static_cast<rules::Underway>(found - kStarts.begin()));
}

// A twin of a module before 3.2 refuses that version's attributes with no rule of its own.
bool is_settled_by_version(const Record& record, const Listing& original) {
  const CK_VERSION version =
      original.library ? original.library->cryptokiVersion : CK_VERSION{3, 2};
  const CK_ATTRIBUTE_TYPE suspect = record.suspects.empty() ? 0 : record.suspects.front().attribute;
  return std::pair<int, int>(version.major, version.minor) < std::pair(3, 2) &&
         (suspect == CKA_ENCAPSULATE || suspect == CKA_DECAPSULATE);
}

// Follows the state of the session through one probe.
class ProbeReader {
 public:
  ProbeReader(const Inquiry& inquiry, const Listing& original, const Record& record,
              bool is_logged_in)
      : inquiry_(inquiry),
        original_(original),
        record_(record),
        is_logged_in_(is_logged_in && !record.probe.is_logged_out) {}

  void add_to(std::vector<Example>& examples) {
    const std::vector<Reply>& replies = record_.original.replies;
    for (std::size_t index = 0; index < replies.size(); ++index) {
      const Move& move = record_.probe.moves[index];
      const CK_RV code = replies[index].code;
      if (!tells_of_call(move, code) ||
          (code != CKR_OK && record_.suspects.empty() && code != CKR_FUNCTION_NOT_SUPPORTED)) {
        return;
      }
      const Facts facts = facts_of(move, replies[index].bytes);
      if (code != CKR_OK && blames_start(move)) {
        Example& start = examples[start_example_];
        start.code = code;
        start.suspects = record_.suspects;
        start.unruled = start.tokens_code = unruled(index, facts);
        start.is_late = rules::calls_that_can_fail_late().contains(start.function);
        start.mistake = mistake_in(start.function, code);
        examples.resize(start_example_ + 1);
        return;
      }
      start_example_ = begins(move.function) ? examples.size() : start_example_;
      const std::size_t halves = std::max<std::size_t>(move.templates.size(), 1);
      for (std::size_t half = 0; half < halves; ++half) {
        if (code == CKR_OK || halves == 1 || half == record_.half) {
          examples.push_back(example_of(index, half, facts));
        }
      }
    }
  }

 private:
  [[nodiscard]] static bool tells_of_call(const Move& move, CK_RV code) {
    // NSS takes the null that it gets for an empty IV's memory as a lack of it.
    return !is_passing_trouble(code) || (code == CKR_HOST_MEMORY && move.parameter_bytes == 0U) ||
           (code == CKR_BUFFER_TOO_SMALL && move.damage == Damage::kNoRoom);
  }

  // A step has no parameter that a rule could test, and no rule reaches the step of an operation
  // that the built-in token does not begin. So the rule is about the start.
  [[nodiscard]] bool blames_start(const Move& move) const {
    if (!is_step(move) || record_.suspects.empty()) {
      return false;
    }
    const Feature& suspect = record_.suspects.front();
    const Answer& ours = record_.built_in;
    return suspect.subject == Subject::kParameter || suspect == of_call(Topic::kParameterBytes) ||
           (ours.is_refused() && &record_.probe.moves[ours.replies.size() - 1] == start_);
  }

  [[nodiscard]] std::optional<rules::Tolerance> mistake_in(Function function, CK_RV code) const {
    const bool is_settled = code != CKR_OK || record_.is_accepted();
    return record_.mistake && record_.built_in.is_refused() && is_settled &&
                   rules::calls_with(*record_.mistake).contains(function)
               ? record_.mistake
               : std::nullopt;
  }

  [[nodiscard]] bool is_step(const Move& move) const {
    return start_ != nullptr &&
           rules::calls_with(of_call(Topic::kUpdated).selector()).contains(move.function);
  }

  void note_operand(Facts& facts, Subject subject, const Operand& operand) const {
    if (operand.source == 0) {
      return;
    }
    const Source& source = inquiry_.source(operand.source);
    const Attributes& flags = source.flags.at(operand.half);
    // A logout ends the handle of a private object.
    if (!is_logged_in_ && flags.contains(CKA_PRIVATE) && flags.at(CKA_PRIVATE) != Bytes{CK_FALSE}) {
      return;
    }
    note_object(facts, subject, source.facts.at(operand.half));
    if (!source.is_users() && source.facts[operand.half].key_type) {
      note(facts, flag_of(subject, CKA_LOCAL), rules::generates_keys(source.move.function));
    }
    for (const auto& [type, value] : flags) {
      if (is_chosen_flag(type) &&
          class_can_have(source.facts[operand.half].object_class.value_or(CKO_DATA), type)) {
        note(facts, flag_of(subject, type), value != Bytes{CK_FALSE});
      }
    }
  }

  Facts facts_of(const Move& move, std::uint32_t bytes) {
    Facts facts;
    note(facts, of_call(Topic::kLogin),
         move.is_officers ? rules::LoggedIn::kSo
         : is_logged_in_  ? rules::LoggedIn::kUser
                          : rules::LoggedIn::kNone);
    note(facts, of_call(Topic::kSession),
         record_.probe.is_read_only ? rules::Access::kReadOnly : rules::Access::kReadWrite);
    if (record_.probe.is_bare) {
      return {};
    }
    const bool steps = is_step(move);
    const Move& naming = steps ? *start_ : move;
    if (const CK_FLAGS use = rules::use_of(move.function); use != 0) {
      const CK_FLAGS uses = original_.uses_of(naming.mechanism);
      note(facts, of_call(Topic::kMechanism), naming.mechanism);
      note(facts, of_call(Topic::kLacks),
           (uses & use) != 0 ? rules::Lack::kNothing
           : uses == 0       ? rules::Lack::kMechanism
                             : rules::Lack::kUse);
    }
    note_operand(facts, Subject::kKey, naming.key);
    note_operand(facts, Subject::kWrapped, move.wrapped);
    if (steps) {
      total_bytes_ += bytes;
      note(facts, of_call(Topic::kTotalBytes), total_bytes_);
      note(facts, of_call(Topic::kUpdated), is_updated_);
      is_updated_ = number_of(move.function) == number_of(start_->function) + 2;
      busy_ = is_updated_ ? busy_ : rules::Busy::kNothing;
      return facts;
    }
    if (move.function == Function::C_GenerateRandom || move.function == Function::C_SeedRandom) {
      note(facts, of_call(Topic::kBytes), bytes);
    } else if (rules::calls_with(of_call(Topic::kActive).selector()).contains(move.function)) {
      note(facts, of_call(Topic::kActive), busy_);
      if (const auto running =
              busy_ == rules::Busy::kOperation ? begun_by(start_->function) : std::nullopt) {
        note(facts, of_call(Topic::kRunning), *running);
      }
    }
    if (rules::use_of(move.function) != 0) {
      note_parameter(facts, move);
    }
    if (begins(move.function)) {
      start_ = &move;
      busy_ = move.function == Function::C_FindObjectsInit ? rules::Busy::kSearch
                                                           : rules::Busy::kOperation;
      total_bytes_ = 0;
      is_updated_ = false;
    }
    return facts;
  }

  [[nodiscard]] std::optional<CK_RV> unruled(std::size_t index, const Facts& facts) const {
    if (const auto lack = facts.find(of_call(Topic::kLacks));
        lack != facts.end() && lack->second != static_cast<std::uint64_t>(rules::Lack::kNothing)) {
      return CKR_MECHANISM_INVALID;
    }
    const std::vector<Reply>& replies = record_.built_in.replies;
    return index < replies.size() ? std::optional(replies[index].code) : std::nullopt;
  }

  [[nodiscard]] Example example_of(std::size_t index, std::size_t half, Facts facts) const {
    const Move& move = record_.probe.moves[index];
    Example example{.function = move.function,
                    .code = record_.original.replies[index].code,
                    .unruled = unruled(index, facts),
                    .is_compound = record_.is_compound};
    example.tokens_code = example.unruled;
    example.mistake = mistake_in(move.function, example.code);
    const bool is_last = index + 1 == record_.original.replies.size();
    if (is_last && (move.templates.size() < 2 || half == record_.half)) {
      const bool is_early =
          record_.suspects == Suspects{kUnseenFault} && index + 1 < record_.probe.moves.size();
      example.suspects = is_early ? Suspects() : record_.suspects;
    }
    if (move.function == Function::C_GetAttributeValue) {
      note(facts, of_made(Topic::kAttributeType), move.templates.front().begin()->first);
    } else if (!move.templates.empty() && move.function != Function::C_FindObjectsInit) {
      example.has_template = true;
      if (makes_or_copies_objects(move.function)) {
        note_template(facts, {{CKA_LABEL, Bytes(kUsualLabel)}});
      }
      note_template(facts, move.templates[half]);
      for (const auto& [type, value] :
           move.templates.size() == 2 ? move.templates[1 - half] : Attributes()) {
        note(facts, {Aspect::kGiven, Subject::kOther, Topic::kAttributeValue, type}, true);
      }
      if (!rules::changes_stored(move.function)) {
        note_object(facts, Subject::kMade, facts_of_made(move, half));
      }
      if (move.counts_bits && facts.contains(of_made(Topic::kBits))) {
        facts[of_made(Topic::kBits)] *= 8;
      }
    }
    for (const auto& [answer, flags] : {std::pair(&record_.original, &example.flags),
                                        {&record_.built_in, &example.unruled_flags}}) {
      *flags = is_last && half < answer->read.size() ? answer->read[half] : Attributes();
    }
    example.facts.assign(facts.begin(), facts.end());
    return example;
  }

  const Inquiry& inquiry_;
  const Listing& original_;
  const Record& record_;
  bool is_logged_in_;
  const Move* start_ = nullptr;
  std::size_t start_example_ = 0;
  rules::Busy busy_ = rules::Busy::kNothing;
  std::uint64_t total_bytes_ = 0;
  bool is_updated_ = false;
};

}  // namespace

bool Example::is_listed() const {
  return value_of(of_call(Topic::kLacks)).value_or(0) ==
         static_cast<std::uint64_t>(rules::Lack::kNothing);
}

std::optional<std::uint64_t> Example::value_of(const Feature& feature) const {
  if (feature.aspect == Aspect::kCall) {
    return number_of(function);
  }
  const auto found = std::ranges::lower_bound(
      facts, feature, {}, [](const auto& each) -> const Feature& { return each.first; });
  if (found != facts.end() && found->first == feature) {
    return found->second;
  }
  const bool could_be_given =
      feature.subject == Subject::kOther ? function == Function::C_GenerateKeyPair : has_template;
  return feature.aspect == Aspect::kGiven && could_be_given ? std::optional<std::uint64_t>(0)
                                                            : std::nullopt;
}

std::vector<Example> examples_of(const Inquiry& inquiry, const Listing& original,
                                 bool is_logged_in) {
  std::vector<Example> examples;
  for (const Record& record : inquiry.records()) {
    if (!is_settled_by_version(record, original)) {
      ProbeReader(inquiry, original, record, is_logged_in).add_to(examples);
    }
  }
  return examples;
}

}  // namespace p11emu::clients::survey
