#include "clients/calibrate/survey/probes/trial.h"

#include <algorithm>

#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "clients/module/keys/recipes.h"
#include "common/cryptoki/attributes.h"
#include "common/cryptoki/mechanisms.h"

namespace p11emu::clients::survey {
namespace {

using enum Function;

}  // namespace

Move Trial::start(Function function) const {
  const bool is_open = (rules::use_of(function) & kPublicKeyUses) != 0;
  Move move{function,
            mechanism,
            parameter,
            is_open ? key.open : key.secret,
            function == C_WrapKey ? wrapped : Operand(),
            bytes};
  if (makes_or_copies_objects(function)) {
    move.templates = {made};
  }
  return move;
}

Probe Trial::probe() const {
  Probe probe;
  for (const auto function :
       {std::optional(direction.forward), reverses ? direction.reverse : std::nullopt}) {
    if (function && (function == C_DigestInit || start(*function).key.source != 0)) {
      probe.moves.push_back(start(*function));
      if (begins(*function)) {
        probe.moves.push_back({.function = after(*function, 1), .bytes = bytes});
      }
    } else {
      break;
    }
  }
  return probe;
}

Function after(Function start, std::size_t places) {
  const bool skips_digest_key = start == C_DigestInit && places == 3;
  return static_cast<Function>(number_of(start) + places + (skips_digest_key ? 1 : 0));
}

bool offers(const Listing& listing, CK_MECHANISM_TYPE mechanism, std::optional<Function> function) {
  return function && (listing.uses_of(mechanism) & rules::use_of(*function)) != 0;
}

std::vector<Attributes> new_key_templates(const Trial& trial) {
  const bool is_unwrapped = trial.direction.forward == C_WrapKey;
  const Attributes bare = {
      {CKA_CLASS, bytes_of<CK_OBJECT_CLASS>(CKO_SECRET_KEY)},
      {CKA_KEY_TYPE, bytes_of<CK_KEY_TYPE>(is_unwrapped ? CKK_AES : CKK_GENERIC_SECRET)},
      {CKA_TOKEN, {CK_FALSE}}};
  std::vector<Attributes> templates(4, bare);
  templates[is_unwrapped ? 1 : 0][CKA_VALUE_LEN] = bytes_of<CK_ULONG>(is_unwrapped ? 32 : 16);
  templates[2].insert({{CKA_SENSITIVE, {CK_FALSE}},
                       {CKA_EXTRACTABLE, {CK_TRUE}},
                       {CKA_VALUE_LEN, bytes_of<CK_ULONG>(32)}});
  templates[3][CKA_TOKEN] = {CK_TRUE};
  return templates;
}

Operand key_to_wrap(Fieldwork& work, const KeyShape& shape) {
  for (const bool generates : {false, true}) {
    const Record* plain =
        generates ? work.stock.generated(shape)
                  : work.stock.imported(shape, shape.is_pair() ? CKO_PRIVATE_KEY : CKO_SECRET_KEY);
    if (const Record* made =
            plain == nullptr ? nullptr : work.stock.with(*plain, {{CKA_EXTRACTABLE, {CK_TRUE}}})) {
      return operand_of(*made);
    }
  }
  return {};
}

std::optional<Trial> first_trial(Fieldwork& work, CK_MECHANISM_TYPE mechanism, Direction direction,
                                 bool takes_any_key) {
  Trial trial{mechanism, direction, {{CKK_GENERIC_SECRET}, {}, {}}};
  if (direction.forward == C_DigestInit) {
    return trial;
  }
  const CK_FLAGS use = rules::use_of(direction.forward);
  const CK_KEY_TYPE type = key_type_for(mechanism).value_or(CKK_GENERIC_SECRET);
  std::optional<Key> key;
  const CK_KEY_TYPE narrow = KeyKind{type, 0, KeyUse::kSigning, mechanism}.narrow_type();
  for (const CK_KEY_TYPE each :
       {type, narrow, takes_any_key ? CKK_AES : type, takes_any_key ? CKK_EC : type}) {
    key = key ? key : work.stock.key_of_type(each, use);
  }
  trial.wrapped = key && direction.forward == C_WrapKey
                      ? key_to_wrap(work, KeyShape::usual(CKK_AES))
                      : Operand();
  if (!key || (direction.forward == C_WrapKey && trial.wrapped.source == 0)) {
    return std::nullopt;
  }
  trial.key = *key;
  const MechanismAlgorithms algorithms = algorithms_of(mechanism);
  if (algorithms.hash) {
    trial.parameter.hash = trial.parameter.mask_hash = digest_mechanism(*algorithms.hash);
    trial.parameter.salt_bytes = algorithms.hash->digest_size().count();
  }
  trial.parameter.peer =
      direction.forward == C_DeriveKey ? work.material.peer(key->shape) : Bytes();
  trial.bytes = mechanism == CKM_DSA ? 20 : mechanism == CKM_RSA_X_509 ? key->shape.bits / 8 : 32;
  trial.made = new_key_templates(trial).front();
  return trial;
}

std::vector<CK_MECHANISM_TYPE> callable_mechanisms(const Listing& built_in) {
  std::vector<CK_MECHANISM_TYPE> all;
  for (const auto& [mechanism, info] : built_in.mechanisms) {
    if (parameter_form(mechanism) != ParameterForm::kUnknown) {
      all.push_back(mechanism);
    }
  }
  // RSA keys are the slowest to make, so a slow device gets to the others first.
  std::ranges::stable_partition(
      all, [](CK_MECHANISM_TYPE each) { return key_type_for(each) != CKK_RSA; });
  return all;
}

bool vary(Fieldwork& work, const Trial& changed, const Suspects& suspects) {
  const Probe probe = changed.probe();
  if (probe.moves.empty()) {
    return false;
  }
  const Answer& answer = work.inquiry.ask(probe, suspects).original;
  if (answer.is_refused() && answer.replies.size() == 1 && probe.moves.size() > 1 &&
      probe.moves.back().function > after(changed.direction.forward, 1)) {
    work.inquiry.ask({{changed.start(*changed.direction.reverse)}}, suspects);
  }
  return answer.is_accepted();
}

}  // namespace p11emu::clients::survey
