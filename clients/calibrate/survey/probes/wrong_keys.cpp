// What the working mechanisms do with a key of another type or class, or one made for other uses.
#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "clients/calibrate/survey/probes/subjects.h"
#include "common/cryptoki/mechanisms.h"

namespace p11emu::clients::survey {
namespace {

using enum Function;

// Without a suspect, it is the key's flag for each use.
void ask_starts(Fieldwork& work, const Trial& trial, std::optional<Feature> suspect,
                std::optional<rules::Tolerance> mistake = {}) {
  for (const auto function : {std::optional(trial.direction.forward),
                              trial.reverses ? trial.direction.reverse : std::nullopt}) {
    if (function && function != C_UnwrapKey && trial.start(*function).key.source != 0) {
      Probe probe{{trial.start(*function)}};
      // Some modules look at the key only when they compute. That is tried with a secret session
      // key alone: signing with half of a pair of another type has put a TPM into its failure mode.
      const std::tuple misuse(key_type_for(trial.mechanism),
                              algorithms_of(trial.mechanism).hash.has_value(),
                              trial.key.shape.type);
      const bool is_harmless = !trial.key.shape.is_pair() &&
                               !work.inquiry.source(trial.key.secret.source).is_stored &&
                               !work.fatal_misuses.contains(misuse);
      if (function == trial.direction.forward && begins(*function) && is_harmless) {
        probe.moves.push_back({.function = after(*function, 1), .bytes = trial.bytes});
      }
      const Record& record =
          work.inquiry.ask({.probe = probe,
                            .suspects = {suspect.value_or(
                                flag_of(Subject::kKey, flag_for(rules::use_of(*function))))},
                            .mistake = mistake});
      if (record.original.fate == Fate::kLost) {
        work.fatal_misuses.insert(misuse);
      }
    }
  }
}

// `own` is the mechanism's type of key.
void probe_other_types(Fieldwork& work, const Trial& trial, CK_KEY_TYPE own) {
  const CK_FLAGS use = rules::use_of(trial.direction.forward);
  Trial changed = trial;
  for (const CK_KEY_TYPE type :
       {CKK_AES, CKK_GENERIC_SECRET, CKK_DES3, CKK_EC, CKK_EC_EDWARDS, CKK_RSA}) {
    if (const auto key = type != own ? work.stock.key_of_type(type, use) : std::nullopt;
        key && !work.inquiry.source(key->secret.source).is_users()) {
      changed.key = *key;
      const bool may_serve = own == CKK_GENERIC_SECRET && !key->shape.is_pair();
      ask_starts(work, changed, of_key(Topic::kKeyType),
                 may_serve ? std::optional(rules::Tolerance::kKeyType) : std::nullopt);
    }
  }
}

// Empty if no key can be made that is not for the trial's uses.
std::optional<Key> denied_key(Fieldwork& work, const Trial& trial) {
  Attributes denied = flags_for(rules::use_of(trial.direction.forward));
  for (auto& [type, value] : denied) {
    value = {CK_FALSE};
  }
  return work.stock.key_with(trial.key.shape, denied);
}

void probe_other_keys(Fieldwork& work, const Trial& trial, bool is_first_of_type) {
  probe_other_types(work, trial, trial.key.shape.type);
  Trial changed = trial;
  if (work.inquiry.source(trial.key.secret.source).is_users()) {
    return;
  }
  if (trial.key.shape.is_pair()) {
    changed.key = {trial.key.shape, trial.key.open, trial.key.secret};
    ask_starts(work, changed, of_key(Topic::kClass));
  }
  const std::optional<Function> reverse = trial.direction.reverse;
  const bool lacks_reverse = reverse && begins(*reverse) && !trial.reverses;
  const auto key = is_first_of_type || lacks_reverse ? denied_key(work, trial) : std::nullopt;
  if (!key) {
    return;
  }
  changed.key = *key;
  ask_starts(work, changed, std::nullopt);
  if (lacks_reverse && changed.start(*reverse).key.source != 0) {
    work.inquiry.ask({.probe = {{changed.start(*reverse)}},
                      .suspects = {flag_of(Subject::kKey, flag_for(rules::use_of(*reverse)))},
                      .is_compound = true});
  }
}

// A module may list a mechanism for which it makes no key.
void probe_keyless_mechanisms(Fieldwork& work) {
  for (const CK_MECHANISM_TYPE mechanism : callable_mechanisms(work.built_in)) {
    for (const Direction& direction : std::span(kDirections).subspan(1, 2)) {
      const auto own = key_type_for(mechanism);
      if (own && offers(work.original, mechanism, direction.forward) &&
          !work.stock.key_of_type(*own, rules::use_of(direction.forward))) {
        if (const auto trial = first_trial(work, mechanism, direction, /*takes_any_key=*/true);
            trial && std::ranges::count(work.trials, mechanism, &Trial::mechanism) == 0) {
          probe_other_types(work, *trial, *own);
        }
      }
    }
  }
}

void probe_wrapped_keys(Fieldwork& work, Trial trial) {
  trial.reverses = false;
  if (const auto kept_in =
          work.stock.key_with(KeyShape::usual(CKK_AES), {{CKA_EXTRACTABLE, {CK_FALSE}}})) {
    trial.wrapped = kept_in->secret;
    work.inquiry.ask({.probe = trial.probe(),
                      .suspects = {flag_of(Subject::kWrapped, CKA_EXTRACTABLE)},
                      .mistake = rules::Tolerance::kUnextractable});
  }
  for (const CK_KEY_TYPE type : {CKK_GENERIC_SECRET, CKK_DES3, CKK_EC, CKK_RSA}) {
    if (trial.wrapped = key_to_wrap(work, KeyShape::usual(type)); trial.wrapped.source != 0) {
      work.inquiry.ask(trial.probe(), {of_wrapped(Topic::kClass), of_wrapped(Topic::kKeyType)});
    }
  }
}

}  // namespace

void probe_wrong_keys(Fieldwork& work) {
  std::set<std::pair<Function, CK_KEY_TYPE>> seen;
  for (const Trial& trial : work.trials) {
    if (trial.direction.forward == C_WrapKey) {
      probe_wrapped_keys(work, trial);
    }
    if (trial.direction.forward != C_DigestInit) {
      probe_other_keys(work, trial,
                       seen.emplace(trial.direction.forward, trial.key.shape.type).second);
    } else if (const Operand key = key_to_wrap(work, KeyShape::usual(CKK_AES)); key.source != 0) {
      work.inquiry.ask({{trial.start(C_DigestInit), {.function = C_DigestKey, .key = key}}},
                       {kCalled});
    }
  }
  probe_keyless_mechanisms(work);
}

}  // namespace p11emu::clients::survey
