#include "emulator/judging/recorded_destruction.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace p11emu {
namespace {

using rules::Truth;

// Those with the destroyed object's id stay if another of its own class has that id too.
void take_companions(TokenModel& token, const Viewer& viewer, const TracedObject& destroyed,
                     const rules::Rule& rule, Truth applies) {
  std::vector<std::pair<TokenModel::Place, Truth>> companions;
  token.for_each_seen_by(viewer, [&](const auto& place, const HeldObject& other, Truth is_seen) {
    const Truth has_id =
        std::min(is_seen, is_same_name(destroyed.id, other.held.id, place.first == viewer.process));
    if (other.held.facts.object_class == destroyed.facts.object_class) {
      applies = std::min(applies, opposite(has_id));
    } else if (other.held.facts.object_class == rule.also_destroy && has_id != Truth::kNo &&
               other.held.flag(CKA_TOKEN) == destroyed.flag(CKA_TOKEN)) {
      companions.emplace_back(place, has_id);
    }
  });
  if (applies == Truth::kNo) {
    return;
  }
  for (const auto& [place, has_id] : companions) {
    token.remove_from_device(place, rule, std::min(applies, has_id));
  }
}

}  // namespace

void follow_destruction(TokenModel& token, const Viewer& viewer, HeldObject& object,
                        const rules::Decision& decision) {
  const TracedObject destroyed = object.held;
  object.is_in_trace = false;
  if (decision.rule == nullptr) {
    object.is_on_device =
        std::min(object.is_on_device, decision.may_be_ignored ? Truth::kUnknown : Truth::kNo);
  }
  token.update(viewer, object);
  decision.for_each_change([&](const rules::Rule& rule, std::size_t /*half*/, Truth applies) {
    if (rule.also_destroy && destroyed.id != TracedValue::of_length(0)) {
      take_companions(token, viewer, destroyed, rule, applies);
    }
  });
}

}  // namespace p11emu
