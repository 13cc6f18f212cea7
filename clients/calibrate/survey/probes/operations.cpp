// Which functions and mechanisms work, and for which uses.

#include <algorithm>
#include <array>

#include "clients/calibrate/survey/asking/bare_calls.h"
#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "clients/calibrate/survey/probes/subjects.h"
#include "clients/module/keys/recipes.h"
#include "common/cryptoki/attributes.h"
#include "common/cryptoki/mechanisms.h"

namespace p11emu::clients::survey {
namespace {

using enum Function;

// What to try if the first trial is refused, each with what differs in it.
std::vector<std::pair<Trial, Suspects>> fallbacks_of(Fieldwork& work, const Trial& first) {
  std::vector<std::pair<Trial, Suspects>> others;
  const auto add = [&](Feature differs) -> Trial& {
    return others.emplace_back(first, Suspects{differs}).first;
  };
  const ParameterForm form = parameter_form(first.mechanism);
  if (form == ParameterForm::kOaep) {
    Parameter& older = add(of_parameter(Topic::kHash)).parameter;
    older.hash = older.mask_hash = CKM_SHA_1;
  } else if (form == ParameterForm::kGcm) {
    add(of_parameter(Topic::kIv, Aspect::kZeros)).parameter.iv_is_zero = true;
  } else if (first.direction.forward == C_DeriveKey) {
    for (const Attributes& each : new_key_templates(first)) {
      others.emplace_back(first, Suspects()).first.made = each;
    }
  }
  const CK_KEY_TYPE narrow =
      KeyKind{first.key.shape.type, 0, KeyUse::kSigning, first.mechanism}.narrow_type();
  if (const auto key = narrow != first.key.shape.type ? work.stock.key_of_type(narrow, CKF_SIGN)
                                                      : std::nullopt) {
    add(of_key(Topic::kKeyType)).key = *key;
  }
  return others;
}

// A key of the user's may be bound to other mechanisms, so its refusals prove nothing.
Suspects as_it_stands(const Fieldwork& work, const Trial& trial) {
  const SourceId source = trial.key.secret.source;
  return source != 0 && work.inquiry.source(source).is_users() ? Suspects() : Suspects{kCalled};
}

std::optional<Trial> working_forward(Fieldwork& work, const Trial& first) {
  if (!offers(work.original, first.mechanism, first.direction.forward) ||
      first.probe().moves.empty()) {
    return std::nullopt;
  }
  Record& record = work.inquiry.ask(first.probe(), as_it_stands(work, first));
  if (!record.original.is_refused()) {
    return record.is_accepted() ? std::optional(first) : std::nullopt;
  }
  for (const auto& [other, differs] : fallbacks_of(work, first)) {
    if (work.inquiry.ask(other.probe(), {}).is_accepted()) {
      record.suspects = record.suspects.empty() ? Suspects() : differs;
      return other;
    }
  }
  return std::nullopt;
}

bool works_in_reverse(Fieldwork& work, Trial& trial) {
  trial.reverses = true;
  Record& record = work.inquiry.ask(trial.probe(), as_it_stands(work, trial));
  if (record.original.is_refused() && trial.direction.forward == C_WrapKey) {
    for (const Attributes& each : new_key_templates(trial)) {
      trial.made = each;
      if (work.inquiry.ask(trial.probe(), {}).is_accepted()) {
        record.suspects = {};
        return true;
      }
    }
  }
  return record.is_accepted();
}

// An update need not end at the end of a block, but some modules want that.
void probe_partial_blocks(Inquiry& inquiry, const Move& start) {
  const auto is_refused = [&](std::uint32_t bytes) {
    return inquiry
        .ask({{start, {.function = C_EncryptUpdate, .bytes = bytes}}},
             {of_call(Topic::kTotalBytes)})
        .original.is_refused();
  };
  if (is_refused(5)) {
    std::ranges::for_each(std::array{8U, 16U, 21U, 48U, 64U}, is_refused);
  }
}

// In parts, with no part, and in one call after a part.
void probe_parts(Fieldwork& work, const Trial& trial) {
  const Probe whole = trial.probe();
  for (std::size_t start = 0; start < whole.moves.size(); start += 2) {
    const Function function = whole.moves[start].function;
    const auto ask = [&](std::initializer_list<std::size_t> places, Feature suspect) {
      Probe probe{
          {whole.moves.begin(), whole.moves.begin() + static_cast<std::ptrdiff_t>(start) + 1}};
      for (const std::size_t place : places) {
        probe.moves.push_back(
            {.function = after(function, place), .bytes = place == 3 ? 0 : trial.bytes});
      }
      return work.inquiry.ask(probe, {suspect}).is_accepted();
    };
    if (ask({2, 3}, kCalled) && start == 0) {
      ask({3}, of_call(Topic::kUpdated));
      ask({2, 1}, of_call(Topic::kUpdated));
      if (function == C_EncryptInit && !trial.key.shape.is_pair()) {
        probe_partial_blocks(work.inquiry, whole.moves.front());
      }
    }
  }
}

void probe_mechanism(Fieldwork& work, CK_MECHANISM_TYPE mechanism, Direction direction) {
  const std::optional<Trial> first =
      first_trial(work, mechanism, direction, /*takes_any_key=*/false);
  if (!first) {
    return;
  }
  const bool has_reverse = offers(work.original, mechanism, direction.reverse) &&
                           first->start(*direction.reverse).key.source != 0;
  std::optional<Trial> trial = working_forward(work, *first);
  if (!trial) {
    if (has_reverse && begins(*direction.reverse) &&
        !offers(work.original, mechanism, direction.forward)) {
      work.inquiry.ask({{first->start(*direction.reverse)}}, {});
    }
    return;
  }
  trial->reverses = has_reverse && works_in_reverse(work, *trial);
  work.trials.push_back(*trial);
  if (direction.forward <= C_SignInit) {
    probe_parts(work, *trial);
  }
}

// A device may refuse the mask of an unlisted mechanism's hash before it refuses the mechanism.
void ask_unlisted(Inquiry& inquiry, const Move& start) {
  Move plain = start;
  plain.parameter.mask_hash = CKM_SHA256;
  inquiry.ask({{plain}}, {of_call(Topic::kLacks)});
  if (parameter_form(start.mechanism) == ParameterForm::kPss &&
      start.parameter.mask_hash != CKM_SHA256) {
    inquiry.ask({.probe = {{start}}, .suspects = {of_parameter(Topic::kMgf)}, .is_compound = true});
  }
}

}  // namespace

void probe_functions(Fieldwork& work) {
  for (const Function function : functions_safe_to_call_bare()) {
    work.inquiry.ask({.moves = {{function, CKM_SHA256}}, .is_bare = true},
                     rules::calls_with(of_call(Topic::kUpdated).selector()).contains(function)
                         ? Suspects{kUnseenFault}
                         : Suspects());
  }
  for (const Function function : {C_GenerateRandom, C_SeedRandom}) {
    work.inquiry.ask({{{.function = function, .bytes = 32}}}, {kCalled});
  }
}

void probe_operations(Fieldwork& work) {
  for (const CK_MECHANISM_TYPE mechanism : callable_mechanisms(work.built_in)) {
    for (const Direction& direction : kDirections) {
      if (offers(work.built_in, mechanism, direction.forward) &&
          (offers(work.original, mechanism, direction.forward) ||
           offers(work.original, mechanism, direction.reverse))) {
        probe_mechanism(work, mechanism, direction);
      }
    }
  }
}

void probe_unlisted_uses(Fieldwork& work) {
  const Suspects unlisted = {of_call(Topic::kLacks)};
  for (const CK_MECHANISM_TYPE mechanism : callable_mechanisms(work.built_in)) {
    const auto generated = key_type_generated_by(mechanism);
    if (generated && work.original.uses_of(mechanism) == 0) {
      work.inquiry.ask(
          {{work.stock.in_working_style(*work.material.generation(KeyShape::usual(*generated)))}},
          unlisted);
    }
    for (const Direction& direction : kDirections) {
      const bool is_ours = offers(work.built_in, mechanism, direction.forward);
      if (generated || (!is_ours && direction.forward == C_SignRecoverInit)) {
        continue;
      }
      const auto trial = first_trial(work, mechanism, direction, /*takes_any_key=*/true);
      for (const auto function : {std::optional(direction.forward), direction.reverse}) {
        if (trial && function && !offers(work.original, mechanism, function) &&
            (function == C_DigestInit || trial->start(*function).key.source != 0)) {
          ask_unlisted(work.inquiry, trial->start(*function));
        }
      }
    }
  }
}

}  // namespace p11emu::clients::survey
