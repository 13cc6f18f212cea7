// Which objects can be made, from which templates, and what can be done to them.

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "clients/calibrate/survey/probes/subjects.h"
#include "common/cryptoki/attributes.h"
#include "common/cryptoki/mechanisms.h"
#include "common/cryptoki/names.h"

namespace p11emu::clients::survey {
namespace {

using Setting = std::pair<CK_ATTRIBUTE_TYPE, Bytes>;

Feature suspect_in(const Setting& setting) {
  const bool is_flag = attribute_form(setting.first) == AttributeForm::kFlag;
  return in_template(setting.first, is_flag ? Aspect::kValue : Aspect::kGiven);
}

// Each flag both ways, and a valid value for each attribute that describes an object.
std::vector<Setting> settings_to_try() {
  const Bytes empty_name = {0x30, 0};
  const Bytes date = {'2', '0', '3', '0', '0', '1', '0', '1'};
  std::vector<Setting> settings = {
      {CKA_ID, random_id()},
      {CKA_SUBJECT, empty_name},
      {CKA_ISSUER, empty_name},
      {CKA_SERIAL_NUMBER, {2, 1, 2}},
      {CKA_APPLICATION, {'a'}},
      {CKA_OBJECT_ID, {6, 1, 42}},
      {CKA_START_DATE, date},
      {CKA_END_DATE, date},
      {CKA_ALLOWED_MECHANISMS, bytes_of<CK_MECHANISM_TYPE>(CKM_SHA256_HMAC)},
      {CKA_CERTIFICATE_CATEGORY, bytes_of<CK_ULONG>(0)}};
  for (const CK_ATTRIBUTE_TYPE flag : flag_attributes()) {
    settings.emplace_back(flag, Bytes{CK_TRUE});
    settings.emplace_back(flag, Bytes{CK_FALSE});
  }
  return settings;
}

// Some modules do not destroy an object that cannot be modified.
bool could_strand(const Setting& setting) {
  return (setting.first == CKA_DESTROYABLE || setting.first == CKA_MODIFIABLE) &&
         setting.second == Bytes{CK_FALSE};
}

// A pair may be checked as a whole, so its halves' uses are also changed together.
void vary_uses_of_pair(Inquiry& inquiry, const Move& accepted) {
  for (const CK_FLAGS use : {CKF_SIGN, CKF_DECRYPT, CKF_UNWRAP}) {
    for (const CK_BBOOL value : std::initializer_list<CK_BBOOL>{CK_TRUE, CK_FALSE}) {
      Move move = accepted;
      for (const auto& [type, yes] : flags_for(use)) {
        move.templates[type == flag_for(use) ? 1 : 0][type] = {value};
      }
      inquiry.ask({{move}}, {in_template(flag_for(use))});
    }
  }
}

// A device may guard the keys that it stores more strictly than the others.
void vary_guards_on_token(Inquiry& inquiry, const Move& accepted) {
  const CK_OBJECT_CLASS of_class =
      *facts_of_made(accepted, accepted.templates.size() - 1).object_class;
  for (const CK_ATTRIBUTE_TYPE flag : {CKA_SENSITIVE, CKA_EXTRACTABLE, CKA_PRIVATE}) {
    for (const CK_BBOOL value : std::initializer_list<CK_BBOOL>{CK_TRUE, CK_FALSE}) {
      Move move = accepted;
      for (Attributes& each : move.templates) {
        each[CKA_TOKEN] = {CK_TRUE};
      }
      move.templates.back()[flag] = {value};
      if (class_can_have(of_class, flag)) {
        inquiry.ask({{move}}, {in_template(flag), in_template(CKA_TOKEN)});
      }
    }
  }
}

// What one type of key refuses, another may take: an EC key cannot decrypt, but an RSA key can.
void try_on_other_keys(Fieldwork& work, const Record& refused) {
  const Move& changed = refused.probe.moves.back();
  const Feature suspect = refused.suspects.front();
  const std::size_t half = std::min<std::size_t>(refused.half, changed.templates.size() - 1);
  const rules::ObjectFacts facts = facts_of_made(changed, half);
  if (!changed.templates[half].contains(suspect.attribute) ||
      attribute_form(suspect.attribute) != AttributeForm::kFlag) {
    return;
  }
  const std::vector<const Record*> typical = typical_objects(work);
  for (const Record* other : work.stock.plain_objects()) {
    Move move = other->probe.moves.front();
    if (move.function != changed.function) {
      continue;
    }
    const rules::ObjectFacts theirs = facts_of_made(move, half);
    const bool is_slow =
        theirs.key_type == CKK_DH || theirs.key_type == CKK_DSA || theirs.key_type == CKK_SLH_DSA;
    if (theirs.object_class == facts.object_class && !is_slow &&
        std::ranges::count(typical, other) == 0) {
      for (std::size_t each = 0; each < move.templates.size(); ++each) {
        for (const auto& [type, value] : changed.templates[each]) {
          if (attribute_form(type) == AttributeForm::kFlag) {
            move.templates[each][type] = value;
          }
        }
      }
      work.inquiry.ask({{move}}, refused.suspects, refused.half);
    }
  }
}

// `accepted` ends in the move that makes the objects.
void vary_template(Inquiry& inquiry, const Probe& accepted, std::uint8_t half, bool is_stored) {
  const Attributes& plain = accepted.moves.back().templates[half];
  const rules::ObjectFacts facts = facts_of_made(accepted.moves.back(), half);
  const auto ask = [&](CK_ATTRIBUTE_TYPE type, const std::optional<Bytes>& value,
                       Feature suspect) -> const Record& {
    Probe probe{accepted.moves};
    Attributes& changed = probe.moves.back().templates[half];
    changed.erase(type);
    if (value) {
      changed[type] = *value;
    }
    // Where a pair is one object, halves that differed in these might not go together.
    if ((type == CKA_TOKEN || type == CKA_ID) && value) {
      probe.moves.back().templates.front()[type] = probe.moves.back().templates.back()[type] =
          *value;
    }
    if (attribute_form(type) == AttributeForm::kFlag) {
      probe.read_back = {type};
    }
    return inquiry.ask(std::move(probe), {suspect}, half);
  };
  std::vector<Setting> settings = settings_to_try();
  if (facts.object_class == CKO_SECRET_KEY || (facts.key_type == CKK_RSA && facts.bits)) {
    const std::uint64_t bits = facts.bits.value_or(256);
    settings.push_back(facts.key_type == CKK_RSA
                           ? Setting(CKA_MODULUS_BITS, bytes_of<CK_ULONG>(bits))
                           : Setting(CKA_VALUE_LEN, bytes_of<CK_ULONG>(bits / 8)));
  }
  bool may_store = is_stored;
  for (const Setting& setting : settings) {
    const bool is_new =
        !plain.contains(setting.first) || (attribute_form(setting.first) == AttributeForm::kFlag &&
                                           plain.at(setting.first) != setting.second);
    if (is_new && !(is_stored && could_strand(setting))) {
      may_store =
          ask(setting.first, setting.second, suspect_in(setting)).original.is_stored || may_store;
    }
  }
  for (const auto& [type, value] : plain) {
    // Without CKA_TOKEN some devices store the object.
    if (type != CKA_TOKEN || may_store) {
      ask(type, std::nullopt, in_template(type, Aspect::kGiven));
    }
  }
  if (plain.contains(CKA_ID) && half == 1) {
    Probe nameless{accepted.moves};
    for (Attributes& each : nameless.moves.back().templates) {
      each.erase(CKA_ID);
    }
    inquiry.ask(std::move(nameless), {in_template(CKA_ID, Aspect::kGiven)});
  }
  for (const CK_ATTRIBUTE_TYPE type : {CKA_LABEL, CKA_ID}) {
    if (class_can_have(*facts.object_class, type)) {
      find_limit(inquiry, std::array<std::uint32_t, 2>{32, 512}, 1,
                 [&](std::uint32_t bytes) -> const Record& {
                   return ask(type, random_id(bytes), in_template(type, Aspect::kLength));
                 });
    }
  }
  if (facts.object_class == CKO_DATA) {
    find_limit(inquiry, std::array<std::uint32_t, 2>{1024, is_stored ? 1024U : 65536U}, 1,
               [&](std::uint32_t bytes) -> const Record& {
                 return ask(CKA_VALUE, Bytes(bytes, 1), in_template(CKA_VALUE, Aspect::kLength));
               });
  }
}

// `accepted` ends in a move that derives or unwraps a secret key, whose type the template chooses.
void vary_key_type(Inquiry& inquiry, const Probe& accepted) {
  for (const CK_KEY_TYPE type : {CKK_AES, CKK_GENERIC_SECRET}) {
    Probe probe{accepted.moves};
    Bytes& given = probe.moves.back().templates.front()[CKA_KEY_TYPE];
    if (std::exchange(given, bytes_of(type)) != bytes_of(type)) {
      inquiry.ask(std::move(probe), {of_made(Topic::kKeyType)});
    }
  }
}

// The standard's, but for those of classes that the survey does not make, and nested templates.
std::set<CK_ATTRIBUTE_TYPE> attributes_to_read() {
  std::set<CK_ATTRIBUTE_TYPE> types = {CKA_ALLOWED_MECHANISMS};
  for (const NamedConstant& each : constants_of("CKA")) {
    if (each.value <= CKA_WRAP_WITH_TRUSTED) {
      types.insert(each.value);
    }
  }
  return types;
}

void probe_reading(Fieldwork& work, const Record& made, std::uint8_t half) {
  const auto read = [&](const Record& of, CK_ATTRIBUTE_TYPE type) {
    work.inquiry.ask({{{.function = Function::C_GetAttributeValue,
                        .key = {of.probe.keep_as, half},
                        .templates = {{{type, {}}}}}}},
                     {of_made(Topic::kAttributeType)});
  };
  const CK_OBJECT_CLASS of_class = *facts_of_made(made.probe.moves.front(), half).object_class;
  const std::set<CK_ATTRIBUTE_TYPE> types = attributes_to_read();
  for (const CK_ATTRIBUTE_TYPE type : types) {
    read(made, type);
  }
  work.inquiry.ask({{{.function = Function::C_GetObjectSize, .key = {made.probe.keep_as, half}}}},
                   {kCalled});
  if (!is_secret_attribute(of_class, CKA_VALUE) || generates_rsa_pair(made.probe.moves.front())) {
    return;
  }
  for (const bool hides : {true, false}) {
    const Record* other =
        work.stock.with(made, {{CKA_SENSITIVE, {hides}}, {CKA_EXTRACTABLE, {!hides}}});
    for (const CK_ATTRIBUTE_TYPE type : types) {
      if (other != nullptr && other != &made && is_secret_attribute(of_class, type)) {
        read(*other, type);
      }
    }
  }
}

void probe_changing(Inquiry& inquiry, const Record& made, std::uint8_t half) {
  const Operand fresh{made.probe.keep_as, half, true};
  const CK_OBJECT_CLASS of_class = *inquiry.source(fresh.source).facts[half].object_class;
  const bool is_half = of_class == CKO_PUBLIC_KEY || of_class == CKO_PRIVATE_KEY;
  const auto change = [&](Function function, const Setting& setting,
                          Feature suspect) -> const Answer& {
    return inquiry
        .ask({{{.function = function,
                .key = function == Function::C_CopyObject ? Operand{fresh.source, half} : fresh,
                .templates = {{setting}}}}},
             {suspect})
        .original;
  };
  const Answer& destroyed =
      inquiry.ask({{{.function = Function::C_DestroyObject, .key = fresh}}}, {kCalled}).original;
  if (half == 1 && destroyed.is_accepted()) {
    inquiry.ask({{{.function = Function::C_DestroyObject, .key = fresh},
                  {.function = Function::C_GetAttributeValue,
                   .key = {fresh.source, 0, true},
                   .templates = {{{CKA_CLASS, {}}}}}}},
                {});
  }
  for (const Function function : {Function::C_SetAttributeValue, Function::C_CopyObject}) {
    if (function == Function::C_CopyObject && made.original.is_stored &&
        of_class == CKO_PUBLIC_KEY) {
      continue;
    }
    const Answer& renamed = change(function, {CKA_LABEL, random_id()}, kCalled);
    if (!renamed.is_accepted() && (function == Function::C_CopyObject || !renamed.is_refused() ||
                                   renamed.replies.back().code == CKR_FUNCTION_NOT_SUPPORTED)) {
      continue;
    }
    for (const Setting& setting : settings_to_try()) {
      // An object that a change put on the token would be unknown to the guard, and a half with a
      // new id might no longer go with the other.
      const bool could_stay = function == Function::C_SetAttributeValue &&
                              (setting.first == CKA_TOKEN ||
                               (setting.first == CKA_ID && made.original.is_stored && is_half));
      if (!could_stay && !(made.original.is_stored && could_strand(setting)) &&
          class_can_have(of_class, setting.first)) {
        change(function, setting, suspect_in(setting));
      }
    }
  }
}

}  // namespace

std::vector<const Record*> typical_objects(const Fieldwork& work) {
  std::vector<const Record*> typical;
  std::set<std::pair<Function, CK_OBJECT_CLASS>> seen;
  for (const Record* made : work.stock.plain_objects()) {
    const Move& move = made->probe.moves.front();
    const rules::ObjectFacts facts = facts_of_made(move, 0);
    const bool is_quick = move.function != Function::C_GenerateKeyPair;
    const bool is_common = facts.key_type == CKK_GENERIC_SECRET || facts.key_type == CKK_RSA;
    if (seen.emplace(move.function, *facts.object_class).second || (is_quick && is_common)) {
      typical.push_back(made);
    }
  }
  return typical;
}

void probe_plain_objects(Fieldwork& work) {
  // A device that stores a key unasked ends the making, so the commonest keys come first.
  std::vector<CK_KEY_TYPE> types = {CKK_AES, CKK_EC, CKK_GENERIC_SECRET};
  for (const MechanismAlgorithms& each : known_mechanisms()) {
    const auto type = key_type_generated_by(each.mechanism);
    if (type && type != CKK_RSA && std::ranges::count(types, *type) == 0 &&
        work.built_in.mechanisms.contains(each.mechanism)) {
      types.push_back(*type);
    }
  }
  types.push_back(CKK_RSA);
  for (const CK_KEY_TYPE type : types) {
    const KeyShape shape = KeyShape::usual(type);
    work.stock.imported(shape, shape.is_pair() ? CKO_PRIVATE_KEY : CKO_SECRET_KEY);
    const Record* generated = type != CKK_RSA ? work.stock.generated(shape) : nullptr;
    // The guard stores a public key by itself only once it has seen one go.
    if (type == CKK_EC && generated != nullptr && generated->original.is_stored) {
      work.inquiry.ask({generated->probe.moves}, {});
    }
    if (shape.is_pair()) {
      work.stock.imported(shape, CKO_PUBLIC_KEY);
    }
  }
  work.stock.plain(work.material.certificate());
  work.stock.plain(Material::data());
  work.stock.generated(KeyShape::usual(CKK_RSA));
}

void probe_templates(Fieldwork& work) {
  std::vector<std::pair<Probe, bool>> accepted;
  for (const Record* made : typical_objects(work)) {
    accepted.emplace_back(made->probe, made->original.is_stored);
  }
  std::set<Function> seen;
  for (const Trial& trial : work.trials) {
    Probe probe = trial.probe();
    if (makes_or_copies_objects(probe.moves.back().function) && trial.key.shape.type != CKK_RSA &&
        trial.key.shape.type != CKK_DH && seen.insert(probe.moves.back().function).second) {
      probe.read_back = flag_attributes();
      accepted.emplace_back(probe, work.inquiry.ask(probe, {}).original.is_stored);
      vary_key_type(work.inquiry, probe);
    }
  }
  const std::size_t first = work.inquiry.records().size();
  for (const auto& [probe, is_stored] : accepted) {
    const Move& move = probe.moves.back();
    if (move.templates.size() == 2) {
      vary_uses_of_pair(work.inquiry, move);
    }
    for (auto half = static_cast<std::uint8_t>(move.templates.size()); half-- > 0;) {
      vary_template(work.inquiry, probe, half, is_stored);
    }
    if (!is_stored && probe.moves.size() == 1) {
      vary_guards_on_token(work.inquiry, move);
    }
  }
  const std::size_t last = work.inquiry.records().size();
  for (std::size_t index = first; index < last; ++index) {
    if (const Record& record = work.inquiry.records()[index];
        record.original.is_refused() && record.built_in.is_accepted()) {
      try_on_other_keys(work, record);
    }
  }
}

void probe_stored_objects(Fieldwork& work) {
  for (const Record* made : work.stock.plain_objects()) {
    const Move& move = made->probe.moves.front();
    const CK_KEY_TYPE type = facts_of_made(move, 0).key_type.value_or(CKK_AES);
    for (std::size_t half = 0; half < move.templates.size() && type != CKK_DES && type != CKK_DES2;
         ++half) {
      probe_reading(work, *made, static_cast<std::uint8_t>(half));
    }
  }
  std::set<CK_OBJECT_CLASS> seen;
  for (const Record* made : typical_objects(work)) {
    const Move& move = made->probe.moves.front();
    for (std::size_t half = 0; half < move.templates.size(); ++half) {
      if (seen.insert(*facts_of_made(move, half).object_class).second || half == 1) {
        probe_changing(work.inquiry, *made, static_cast<std::uint8_t>(half));
      }
    }
  }
}

}  // namespace p11emu::clients::survey
