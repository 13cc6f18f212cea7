#include "emulator/judging/recorded_making.h"

#include <algorithm>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/bytes.h"

namespace p11emu {
namespace {

using rules::Truth;

const TracedValue& name_in(const TracedObject& object, CK_ATTRIBUTE_TYPE attribute) {
  return attribute == CKA_ID ? object.id : object.label;
}

// A name that is made of two others has no number.
TracedValue joined(const TracedValue& front, const TracedValue& back) {
  if (front.form != TracedValue::Form::kBytes || back.form != TracedValue::Form::kBytes) {
    return {};
  }
  if (front.length == 0 || back.length == 0) {
    return front.length == 0 ? back : front;
  }
  TracedValue both = TracedValue::of_length(std::size_t{front.length} + back.length);
  if (front.shape.classes != 0 && back.shape.classes != 0) {
    both.shape = {static_cast<std::uint16_t>(front.shape.classes | back.shape.classes),
                  front.shape.first};
  }
  return both;
}

TracedValue first_bytes(const TracedValue& name, std::size_t most) {
  if (name.length <= most) {
    return name;
  }
  TracedValue cut = TracedValue::of_length(most);
  if (most == 1 && name.shape.classes != 0) {
    cut.shape = {static_cast<std::uint16_t>(1U << static_cast<unsigned>(name.shape.first)),
                 name.shape.first};
  }
  return cut;
}

// A sum of which some terms may not count, or are known only to lie in a range.
struct Tally {
  void add(const TracedObject& object, Truth counts) {
    const std::optional<CK_OBJECT_CLASS> object_class = object.facts.object_class;
    if (classes != nullptr) {
      counts = std::min(counts, object_class ? rules::truth_of(passes(*classes, *object_class))
                                             : Truth::kUnknown);
    }
    if (counts == Truth::kNo) {
      return;
    }
    bool is_exact = !adds_bytes || !object.facts.key_type || object.facts.bits;
    const auto length_of = [&](CK_ATTRIBUTE_TYPE type) {
      const TracedValue& value = type == CKA_VALUE ? object.value : name_in(object, type);
      is_exact = is_exact && value.form == TracedValue::Form::kBytes;
      return std::uint64_t{value.length};
    };
    const std::uint64_t amount =
        adds_bytes ? rules::footprint_of(object.facts, length_of).bytes : 1;
    least += counts == Truth::kYes ? amount : 0;
    most += is_exact ? amount : TokenModel::kUnbounded;
  }

  const rules::Check* classes;
  bool adds_bytes;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

}  // namespace

bool RecordedMaking::suits(const TracedCall& traced) {
  static const FunctionSet kMaking = rules::calls_with_templates();
  const Function function = traced.call.function;
  return traced.templates.size() == (function == Function::C_GenerateKeyPair ? 2 : 1) &&
         kMaking.contains(function) && traced.call.second.role == Role::kOther;
}

RecordedMaking::RecordedMaking(const rules::Rulebook& rulebook, const TracedCall& traced,
                               TokenModel* token, const Viewer& viewer, HeldObject* original)
    : traced_(traced), token_(token), viewer_(viewer), original_(original) {
  const rules::Behaviour& behaviour = rulebook.profile().behaviour;
  const Function function = traced.call.function;
  for (std::size_t half = 0; half < halves(); ++half) {
    rules::ObjectFacts& facts = asked_[half];
    facts = rules::changes_stored(function) ? traced.key.facts : traced.templates[half].facts;
    if (!rules::generates_keys(function)) {
      continue;
    }
    // The recording may not have known what a vendor's mechanism stands for.
    if (const auto mechanism = traced.call.operation.mechanism; mechanism && !facts.key_type) {
      facts.key_type = key_type_generated_by(behaviour.standard("CKM", *mechanism));
    }
    for (const TracedTemplate& given : traced.templates) {
      if (const TracedValue* value =
              behaviour.binding ? given.find(behaviour.binding->attribute) : nullptr) {
        facts.bind(*behaviour.binding, value->form == TracedValue::Form::kNumber
                                           ? value->number
                                           : CK_UNAVAILABLE_INFORMATION);
      }
    }
  }
}

void RecordedMaking::draft(const rules::Decision& decision) {
  is_drafted_ = true;
  for (std::size_t half = 0; half < halves(); ++half) {
    HeldObject& object = objects_[half];
    const TracedTemplate& given = traced_.templates[half];
    if (rules::changes_stored(traced_.call.function)) {
      object = original_ != nullptr ? *original_ : HeldObject{traced_.key};
      object.recorded.update(given);
      object.held.update(given);
    } else {
      object = {object_made_by(given)};
      object.held.facts = asked_[half];
    }
    settled_[half].clear();
  }
  makes_public_key_ = Truth::kNo;
  replaced_.clear();
  decision.for_each_change([&](const rules::Rule& rule, std::size_t half, Truth applies) {
    apply(rule, half, applies == Truth::kYes);
    if (rule.makes_public_key && asked_[half].object_class == CKO_PRIVATE_KEY &&
        traced_.call.function == Function::C_CreateObject) {
      makes_public_key_ = std::max(makes_public_key_, applies);
    }
  });
  decision.for_each_change([&](const rules::Rule& rule, std::size_t half, Truth applies) {
    if (rule.overwrite && token_ != nullptr) {
      find_replaced(rule, half, applies);
    }
  });
}

void RecordedMaking::apply(const rules::Rule& rule, std::size_t half, bool is_certain) {
  const TracedTemplate& given = traced_.templates[half];
  const std::optional<CK_OBJECT_CLASS> object_class = asked_[half].object_class;
  for (const rules::Assignment& assignment : rule.assignments) {
    const CK_ATTRIBUTE_TYPE type = assignment.attribute;
    if ((object_class && !class_can_have(*object_class, type)) ||
        (!assignment.is_forced && given.find(type) != nullptr)) {
      continue;
    }
    if (const std::optional<TracedValue> value = value_of(assignment)) {
      set({type, &rule}, *value, half, is_certain);
    }
  }
  for (const CK_ATTRIBUTE_TYPE type : rule.removed) {
    if (given.find(type) == nullptr) {
      settled_[half].push_back(type);
      continue;
    }
    // The token then takes its own default, which for these is known.
    set({type, &rule},
        type == CKA_ID || type == CKA_LABEL ? TracedValue::of_length(0)
        : type == CKA_TOKEN                 ? TracedValue{.form = TracedValue::Form::kNumber}
                                            : TracedValue(),
        half, is_certain && !rules::changes_stored(traced_.call.function));
  }
}

// The first to set an attribute wins. A rule that is in doubt may have been the first.
void RecordedMaking::set(const HeldObject::Alteration& alteration, const TracedValue& value,
                         std::size_t half, bool is_certain) {
  const CK_ATTRIBUTE_TYPE type = alteration.attribute;
  if (is_certain && std::ranges::count(settled_[half], type) != 0) {
    return;
  }
  settled_[half].push_back(type);
  HeldObject& object = objects_[half];
  TracedObject& held = object.held;
  const bool is_number = value.form == TracedValue::Form::kNumber;
  bool differs = true;
  if (type == CKA_ID || type == CKA_LABEL) {
    TracedValue& name = type == CKA_ID ? held.id : held.label;
    differs = name != value;
    name = is_certain || !differs ? value : TracedValue();
  } else if (attribute_form(type) == AttributeForm::kFlag) {
    const std::optional flag = is_number ? std::optional(value.number != 0) : std::nullopt;
    differs = !flag || flag != held.flag(type);
    held.set_flag(type, is_certain || !differs ? flag : std::nullopt);
  } else if (type == CKA_KEY_TYPE) {
    differs = !is_number || held.facts.key_type != value.number;
  } else if (const TracedValue* stated = traced_.templates[half].find(type)) {
    differs = *stated != value;
  }
  if (differs && object.cause_of(type) == nullptr) {
    object.alterations.push_back(alteration);
  }
}

// Empty if it names an attribute that no template has.
std::optional<TracedValue> RecordedMaking::value_of(const rules::Assignment& assignment) {
  using Kind = rules::Assignment::Piece::Kind;
  const AttributeForm form = attribute_form(assignment.attribute);
  const bool is_number = form == AttributeForm::kFlag || form == AttributeForm::kNumber;
  TracedValue whole = TracedValue::of_length(0);
  for (const rules::Assignment::Piece& piece : assignment.pieces) {
    TracedValue part = TracedValue::of_length(piece.number);
    if (piece.kind == Kind::kBytes) {
      const ByteView bytes = bytes_of_text(piece.bytes);
      if (const auto number = is_number ? value_number(bytes) : std::nullopt) {
        return TracedValue{.form = TracedValue::Form::kNumber, .number = *number};
      }
      part = TracedValue::of_length(bytes.size());
      part.shape = rules::shape_of(bytes);
    } else if (piece.kind == Kind::kRandom) {
      random_name_ = random_name_ == 0 && token_ != nullptr ? token_->random_name() : random_name_;
      part.shape.name = random_name_;
    } else {
      const TracedValue* named = traced_.templates.back().find(piece.number);
      named = named != nullptr ? named : traced_.templates.front().find(piece.number);
      if (named == nullptr) {
        return std::nullopt;
      }
      part = piece.kind == Kind::kAttribute ? *named
             : named->form == TracedValue::Form::kBytes
                 ? TracedValue::of_length(2 * std::size_t{named->length})
                 : TracedValue();
    }
    whole = joined(whole, part);
  }
  return first_bytes(whole, assignment.most_bytes);
}

// A session object never takes a token object's place.
void RecordedMaking::find_replaced(const rules::Rule& rule, std::size_t half, Truth applies) {
  const TracedObject& made = objects_[half].held;
  const TracedValue& name = name_in(made, *rule.overwrite);
  const bool is_named = traced_.templates[half].find(*rule.overwrite) != nullptr ||
                        objects_[half].cause_of(*rule.overwrite) != nullptr;
  if (!is_named || !made.facts.object_class || name == TracedValue::of_length(0)) {
    return;
  }
  const bool changes_itself = traced_.call.function == Function::C_SetAttributeValue;
  token_->for_each_seen_by(viewer_, [&](const auto& place, const HeldObject& other, Truth is_seen) {
    const TracedObject& held = other.held;
    const Truth is_of_class = held.facts.object_class == made.facts.object_class ? Truth::kYes
                              : held.facts.object_class == CKO_PUBLIC_KEY        ? makes_public_key_
                                                                                 : Truth::kNo;
    const Truth truth = std::min(
        {applies, is_seen, is_of_class,
         rules::truth_of(held.flag(CKA_TOKEN) == made.flag(CKA_TOKEN)),
         is_same_name(name, name_in(held, *rule.overwrite), place.first == viewer_.process)});
    if (truth != Truth::kNo && !(changes_itself && &other == original_)) {
      replaced_.push_back({place, &rule, truth});
    }
  });
}

rules::Fact RecordedMaking::count(std::size_t half, rules::Topic counter,
                                  const rules::Check* classes) const {
  const bool counts_stored = counter != rules::Topic::kSessionObjects;
  const std::optional<bool> is_stored = objects_[half].held.flag(CKA_TOKEN);
  if (is_drafted_ && is_stored == !counts_stored) {
    return rules::Fact::absent();
  }
  if (!is_drafted_ || !is_stored || token_ == nullptr) {
    return {};
  }
  const auto is_counted = [&](const TracedObject& object) {
    const Truth stored = rules::truth_of(object.flag(CKA_TOKEN));
    return counts_stored ? stored : opposite(stored);
  };
  Tally tally{classes, counter == rules::Topic::kStorage};
  for (const HeldObject& made : objects()) {
    tally.add(made.held, is_counted(made.held));
  }
  token_->for_each_seen_by(viewer_, [&](const auto& place, const HeldObject& other, Truth is_seen) {
    const auto replaced = std::ranges::find(replaced_, place, &Replaced::place);
    tally.add(other.held,
              std::min({is_seen, is_counted(other.held),
                        replaced == replaced_.end() ? Truth::kYes : opposite(replaced->truth)}));
  });
  const std::uint64_t unknown = token_->most_unknown(viewer_, counts_stored);
  return rules::Fact::between(
      tally.least,
      tally.most + (unknown != 0 && tally.adds_bytes ? TokenModel::kUnbounded : unknown));
}

Truth RecordedMaking::is_taken(std::size_t half, CK_ATTRIBUTE_TYPE attribute, bool in_class) const {
  const TracedValue* name = traced_.templates[half].find(attribute);
  if (name != nullptr && name->length == 0) {
    return Truth::kNo;
  }
  if (name == nullptr || token_ == nullptr) {
    return Truth::kUnknown;
  }
  const bool changes_itself = traced_.call.function == Function::C_SetAttributeValue;
  Truth truth = token_->most_unknown(viewer_, true) != 0 ? Truth::kUnknown : Truth::kNo;
  token_->for_each_seen_by(viewer_, [&](const auto& place, const HeldObject& other, Truth is_seen) {
    if ((!in_class || other.held.facts.object_class == asked_[half].object_class) &&
        !(changes_itself && &other == original_)) {
      truth = std::max(truth, std::min(is_seen, is_same_name(*name, name_in(other.held, attribute),
                                                             place.first == viewer_.process)));
    }
  });
  return truth;
}

void RecordedMaking::commit(const rules::Rule* ignored_by, bool own_trace) {
  if (token_ == nullptr) {
    return;
  }
  if (traced_.call.function == Function::C_SetAttributeValue && original_ != nullptr) {
    HeldObject& changed = objects_[0];
    if (ignored_by != nullptr) {
      changed.held = original_->held;
      for (const TracedAttribute& attribute : traced_.templates[0].attributes) {
        if (changed.cause_of(attribute.type) == nullptr) {
          changed.alterations.push_back({attribute.type, ignored_by});
        }
      }
    }
    changed.recorded = own_trace ? changed.held : changed.recorded;
    changed.recorded.handle = traced_.key.handle;
    token_->update(viewer_, *original_ = changed);
  }
  for (const auto& [place, rule, truth] : replaced_) {
    token_->remove_from_device(place, *rule, truth);
  }
  // A block of keys has one template.
  for (std::size_t index = 0; index < traced_.handles.size(); ++index) {
    HeldObject made = objects_[std::min(index, halves() - 1)];
    if (viewer_.sees_private == Truth::kNo && !made.held.flag(CKA_PRIVATE)) {
      made.held.set_flag(CKA_PRIVATE, false);
    }
    made.recorded = own_trace ? made.held : made.recorded;
    made.recorded.handle = traced_.handles[index];
    made.session = traced_.call.session;
    token_->add(viewer_, std::move(made));
  }
  if (makes_public_key_ != Truth::kNo) {
    HeldObject half{.recorded = objects_[0].held,
                    .session = traced_.call.session,
                    .is_on_device = makes_public_key_,
                    .is_in_trace = false};
    half.held.facts.object_class = CKO_PUBLIC_KEY;
    half.held.set_flag(CKA_PRIVATE, false);
    token_->add(viewer_, std::move(half));
  }
}

}  // namespace p11emu
