// What the working mechanisms do with spoilt input, a cut parameter, or a key that has gone.
#include <set>

#include "clients/calibrate/survey/asking/mechanism_call.h"
#include "clients/calibrate/survey/probes/subjects.h"

namespace p11emu::clients::survey {
namespace {

using enum Function;

void probe_points_of_other_curves(Fieldwork& work, Trial trial) {
  std::set sizes = {trial.key.shape.bits};
  for (const NamedCurve& curve : named_curves()) {
    if (curve.key_type == trial.key.shape.type && sizes.insert(curve.bits).second) {
      trial.parameter.peer = work.material.peer(KeyShape::on(curve));
      work.inquiry.ask(trial.probe(), {kUnseenFault});
    }
  }
}

}  // namespace

void probe_damaged_input(Fieldwork& work) {
  std::set<Function> seen;
  for (const Trial& trial : work.trials) {
    const Probe whole = trial.probe();
    for (const Damage damage : {Damage::kFlipped, Damage::kCut}) {
      if (Probe probe = whole; trial.reverses) {
        probe.moves.back().damage = damage;
        work.inquiry.ask(probe, {kUnseenFault});
      }
    }
    if (parameter_form(trial.mechanism) == ParameterForm::kEcdh) {
      probe_points_of_other_curves(work, trial);
    }
    for (Move move : whole.moves) {
      if (move.mechanism != trial.mechanism || move.function == C_UnwrapKey) {
        continue;
      }
      // A key that has gone gives a handle that is sure not to be someone else's.
      if (move.key.source != 0 && !work.inquiry.source(move.key.source).is_users() &&
          !generates_rsa_pair(work.inquiry.source(move.key.source).move) &&
          seen.insert(move.function).second) {
        Move stale = move;
        stale.key.is_fresh = true;
        work.inquiry.ask({{{.function = C_DestroyObject, .key = stale.key}, stale}},
                         {kUnseenFault});
      }
      if (parameter_form(move.mechanism) != ParameterForm::kNone) {
        move.damage = Damage::kCut;
        work.inquiry.ask({{move}}, {kUnseenFault});
      }
    }
  }
  if (const auto& plain = work.stock.plain_objects(); !plain.empty()) {
    Operand gone = operand_of(*plain.front());
    gone.is_fresh = true;
    for (const Function function : {C_GetAttributeValue, C_GetObjectSize}) {
      work.inquiry.ask({{{.function = C_DestroyObject, .key = gone},
                         {.function = function, .key = gone, .templates = {{{CKA_CLASS, {}}}}}}},
                       {kUnseenFault});
    }
  }
}

}  // namespace p11emu::clients::survey
