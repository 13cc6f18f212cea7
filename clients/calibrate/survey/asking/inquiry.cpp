#include "clients/calibrate/survey/asking/inquiry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/names.h"

namespace p11emu::clients::survey {
namespace {

// After this many, a function is no longer tried with that mechanism.
constexpr int kMostCrashes = 8;
constexpr int kMostHangs = 2;
// Until it has been timed, an RSA pair is taken to cost this many on a curve.
constexpr int kCurvePairsForRsa = 8;

// Storing would only slow the built-in token, except where the session or the login forbids it.
Probe without_storing(Probe probe) {
  const auto unstore = [](Move& move) {
    for (Attributes& each : move.templates) {
      if (makes_or_copies_objects(move.function) && each.contains(CKA_TOKEN)) {
        each[CKA_TOKEN] = {CK_FALSE};
      }
    }
  };
  if (!probe.is_read_only && !probe.is_logged_out) {
    std::ranges::for_each(probe.moves, unstore);
    for (auto& [id, move] : probe.sources) {
      unstore(move);
    }
  }
  return probe;
}

// The built-in token takes any RSA size or exponent that a device does, and is slow to show it.
bool is_slow_variation(const Record& record) {
  return generates_rsa_pair(record.probe.moves.back()) && !record.suspects.empty() &&
         (record.suspects.front() == of_made(Topic::kBits) ||
          record.suspects.front() == in_template(CKA_PUBLIC_EXPONENT));
}

Probe without_concessions(Probe probe) {
  const auto withdraw = [](Move& move) { move.is_officers = move.counts_bits = false; };
  std::ranges::for_each(probe.moves, withdraw);
  for (auto& [id, move] : probe.sources) {
    withdraw(move);
  }
  return probe;
}

// With the flags that the original gave its objects, so that its defaults do not show as refusals.
Move with_flags(Move move, const std::vector<Attributes>& flags) {
  for (std::size_t half = 0; half < move.templates.size(); ++half) {
    const CK_OBJECT_CLASS of_class = facts_of_made(move, half).object_class.value_or(CKO_DATA);
    for (const auto& [type, value] : flags.at(half)) {
      if (is_chosen_flag(type) && class_can_have(of_class, type)) {
        move.templates[half][type] = value;
      }
    }
  }
  return move;
}

}  // namespace

const std::vector<CK_ATTRIBUTE_TYPE>& flag_attributes() {
  static const auto kFlags = [] {
    std::set<CK_ATTRIBUTE_TYPE> flags;
    for (const NamedConstant& each : constants_of("CKA")) {
      if (attribute_form(each.value) == AttributeForm::kFlag) {
        flags.insert(each.value);
      }
    }
    return std::vector(flags.begin(), flags.end());
  }();
  return kFlags;
}

bool is_chosen_flag(CK_ATTRIBUTE_TYPE type) {
  return attribute_form(type) == AttributeForm::kFlag && type != CKA_LOCAL && type != CKA_TRUSTED &&
         type != CKA_ALWAYS_SENSITIVE && type != CKA_NEVER_EXTRACTABLE;
}

rules::ObjectFacts facts_of_made(const Move& move, std::size_t half) {
  std::vector<std::vector<CK_ATTRIBUTE>> lists;
  std::ranges::transform(move.templates, std::back_inserter(lists), as_template);
  const std::vector<std::span<const CK_ATTRIBUTE>> spans(lists.begin(), lists.end());
  return rules::facts_of_new(move.function, move.mechanism, spans, half);
}

Inquiry::Inquiry(Respondent& original, Respondent& built_in, const Budget& budget)
    : original_(original), built_in_(built_in), whole_(budget), budget_(budget) {}

void Inquiry::begin(std::string subject, double share) {
  subject_ = std::move(subject);
  budget_ = whole_.less(whole_.remaining() * (1 - share));
}

bool Inquiry::has_time_for(const Kind& kind) const {
  auto known = generation_times_.find(kind);
  int times = 1;
  if (known == generation_times_.end() &&
      kind == Kind(Function::C_GenerateKeyPair, CKM_RSA_PKCS_KEY_PAIR_GEN)) {
    known = generation_times_.find({kind.first, CKM_EC_KEY_PAIR_GEN});
    times = kCurvePairsForRsa;
  }
  return budget_.allows(known == generation_times_.end() ? Duration() : known->second * times);
}

Probe Inquiry::with_sources(Probe probe, Move Source::*how) const {
  for (const Move& move : probe.moves) {
    for (const SourceId id : {move.key.source, move.wrapped.source}) {
      if (id != 0) {
        probe.sources[id];
      }
    }
  }
  for (auto& [id, move] : probe.sources) {
    move = source(id).*how;
  }
  return probe;
}

void Inquiry::ask_original(Record& record) {
  const Move& first = record.probe.moves.front();
  const Kind kind(first.function, first.mechanism);
  if ((hangs_.contains(kind) && hangs_[kind] >= kMostHangs) ||
      (crashes_.contains(kind) && crashes_[kind] >= kMostCrashes)) {
    return;
  }
  if (!has_time_for(kind)) {
    ++skipped_[subject_];
    return;
  }
  const Instant start = budget_.now();
  record.original = original_.answer(with_sources(record.probe, &Source::move));
  last_time_ = budget_.now() - start;
  if (record.original.fate == Fate::kLost) {
    ++(original_.has_hung() ? hangs_ : crashes_)[kind];
  } else if (record.is_accepted() && first.function == Function::C_GenerateKeyPair) {
    generation_times_[kind] = last_time_;
  }
}

// A module may leak a device's memory or lose track of a key, and then refuses what it took before
// until it starts afresh. Such a refusal says nothing about the probe.
void Inquiry::rule_out_wear(Record& record) {
  const Probe& probe = record.probe;
  if (probe.is_bare) {
    return;
  }
  if (record.is_accepted() && !probe.is_logged_out) {
    for (const Function function : {probe.moves.front().function, probe.moves.back().function}) {
      if (!controls_.contains(function) || last_time_ < controls_[function].second) {
        controls_[function] = {&record, last_time_};
      }
    }
    return;
  }
  if (!record.original.is_refused()) {
    return;
  }
  const CK_RV code = record.original.replies.back().code;
  const Function refuser = probe.moves[record.original.replies.size() - 1].function;
  const bool suspects_key =
      !record.suspects.empty() &&
      (record.suspects[0].subject == Subject::kKey || record.suspects[0] == kUnseenFault);
  bool is_worn = code == CKR_KEY_HANDLE_INVALID && !suspects_key && !probe.is_logged_out;
  const bool is_vague =
      code == CKR_GENERAL_ERROR || code == CKR_DEVICE_ERROR || code == CKR_FUNCTION_FAILED;
  if (is_vague && controls_.contains(refuser)) {
    Probe control = with_sources(controls_[refuser].first->probe, &Source::move);
    control.keep_as = 0;
    is_worn = original_.answer(control).is_refused();
  } else if (is_vague) {
    is_worn = !refuses_afresh_.contains(refuser);
  }
  if (is_worn) {
    original_.start_afresh();
    record.original = {};
    ask_original(record);
    if (is_vague && record.original.is_refused()) {
      refuses_afresh_.insert(refuser);
    }
  }
}

Record& Inquiry::ask(Probe probe, Suspects suspects, std::uint8_t half) {
  return ask(Record{std::move(probe), std::move(suspects), half});
}

Record& Inquiry::ask(Record unanswered) {
  Record& record = records_.emplace_back(std::move(unanswered));
  ask_original(record);
  rule_out_wear(record);
  // Where the original has computed, the built-in token's answer could change no rule.
  const bool has_templates =
      !record.probe.moves.back().templates.empty() && !is_slow_variation(record);
  if (record.original.is_refused() || (record.is_accepted() && (has_templates || record.mistake))) {
    Probe same =
        without_concessions(without_storing(with_sources(record.probe, &Source::stand_in)));
    same.keep_as = 0;
    record.built_in = built_in_.answer(same);
  }
  return record;
}

Record& Inquiry::ask_and_keep(Move move, Suspects suspects,
                              std::optional<rules::Tolerance> mistake) {
  const auto id = static_cast<SourceId>(sources_.size() + 1);
  Record& record =
      ask({.probe = {.moves = {std::move(move)}, .read_back = flag_attributes(), .keep_as = id},
           .suspects = std::move(suspects),
           .mistake = mistake});
  if (record.is_accepted()) {
    const Move& made = record.probe.moves.front();
    Source& source = sources_.emplace_back(Source{made,
                                                  with_flags(made, record.original.read),
                                                  {},
                                                  record.original.read,
                                                  record.original.is_stored});
    for (std::size_t half = 0; half < made.templates.size(); ++half) {
      source.facts.push_back(facts_of_made(made, half));
    }
  }
  return record;
}

void Inquiry::presume(Probe probe) {
  records_.push_back(
      {.probe = std::move(probe), .suspects = {}, .original = {Fate::kAnswered, {{CKR_OK, 0}}}});
}

SourceId Inquiry::adopt(
    std::uint32_t index,
    const std::function<std::optional<Move>(const rules::ObjectFacts&)>& stand_in) {
  Probe probe{.moves = {{.function = Function::C_FindObjects, .bytes = index}},
              .read_back = flag_attributes()};
  probe.read_back.insert(probe.read_back.end(),
                         {CKA_CLASS, CKA_KEY_TYPE, CKA_MODULUS, CKA_EC_PARAMS, CKA_VALUE_LEN});
  const Answer found = original_.answer(probe);
  if (!found.is_accepted()) {
    return 0;
  }
  Source source{.move = probe.moves.front(),
                .stand_in = {},
                .facts = {},
                .flags = found.read,
                .is_stored = true};
  for (const Attributes& half : found.read) {
    source.facts.push_back(
        facts_of_made({.function = Function::C_CreateObject, .templates = {half}}, 0));
  }
  const std::optional<Move> like = stand_in(source.facts.back());
  if (!like || like->templates.size() != found.read.size()) {
    return 0;
  }
  source.stand_in = with_flags(*like, found.read);
  sources_.push_back(std::move(source));
  return static_cast<SourceId>(sources_.size());
}

std::vector<std::string> Inquiry::gaps() const {
  std::vector<std::string> gaps;
  for (const auto& [losses, verb] : {std::pair(&crashes_, "crashed"), {&hangs_, "hung"}}) {
    std::vector<std::string> calls;
    for (const auto& [kind, count] : *losses) {
      const bool has_mechanism = rules::use_of(kind.first) != 0;
      calls.push_back(function_name(kind.first) +
                      (has_mechanism ? " with " + mechanism_name(kind.second) : ""));
    }
    if (!calls.empty()) {
      gaps.push_back(
          fmt::format("The module {} in probes that began with {}. The twin answers those as the "
                      "built-in token does.",
                      verb, fmt::join(calls, ", ")));
    }
  }
  if (!original_.failure().empty()) {
    gaps.push_back(fmt::format("The survey ended early: {}.", original_.failure()));
  }
  if (!skipped_.empty()) {
    std::vector<std::string> subjects;
    for (const auto& [subject, count] : skipped_) {
      subjects.push_back(subject);
    }
    gaps.push_back(fmt::format("The survey skipped probes of {}, as {}.", fmt::join(subjects, ", "),
                               was_interrupted() ? "it was interrupted" : kOutOfBudget));
  }
  return gaps;
}

}  // namespace p11emu::clients::survey
