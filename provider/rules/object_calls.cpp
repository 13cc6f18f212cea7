#include <algorithm>

#include "common/cryptoki/bytes.h"
#include "emulator/rules/tolerance.h"
#include "provider/rules/binding.h"
#include "provider/rules/judged_calls.h"

namespace p11emu::rules {
namespace {

Status destroy_below(CallScope& scope, const Invocation& call, CK_OBJECT_HANDLE object) {
  const Status status = scope.device.below.handle(call);
  ++scope.session->slot->handle_epoch;
  scope.session->slot->footprints.forget(object);
  return status;
}

// The objects that go with `object`, which is still there. None do while another of its own class
// has its id, since they may belong to that one.
std::vector<CK_OBJECT_HANDLE> companions_of(CallScope& scope, CK_OBJECT_HANDLE object,
                                            CK_OBJECT_CLASS their_class) {
  const ObjectReader reader = scope.reader();
  SecretBytes id = reader.value(object, CKA_ID).value_or(SecretBytes());
  const CK_ATTRIBUTE name{CKA_ID, id.data(), id.size()};
  const bool is_stored = reader.number(object, CKA_TOKEN) == 1U;
  const auto alike = scope.census().find_named(name, reader.number(object, CKA_CLASS));
  const auto found = alike && alike->size() == 1
                         ? scope.census().find_named(name, their_class, is_stored)
                         : std::nullopt;
  return found.value_or(std::vector<CK_OBJECT_HANDLE>());
}

// These codes are about one attribute, and leave the others to be read.
bool is_about_one_attribute(Status status) {
  return status == CKR_ATTRIBUTE_TYPE_INVALID || status == CKR_ATTRIBUTE_SENSITIVE ||
         status == CKR_BUFFER_TOO_SMALL;
}

Status give_bytes(CK_ATTRIBUTE& attribute, ByteView value) {
  const Status status =
      ByteOutput(static_cast<std::uint8_t*>(attribute.pValue), attribute.ulValueLen).write(value);
  attribute.ulValueLen = status.ok() ? attribute.ulValueLen : CK_UNAVAILABLE_INFORMATION;
  return status;
}

Status give(CK_ATTRIBUTE& attribute, std::span<const CK_ULONG> numbers) {
  return give_bytes(attribute, memory_of_array(numbers));
}

// Empty unless one of the changes reports the attribute.
std::optional<Status> give_reported(const Decision& decision, CK_ATTRIBUTE& attribute) {
  for (const Decision::Change& change : decision.changes) {
    for (const Assignment& reported : change.rule->reported) {
      if (reported.attribute == attribute.type) {
        std::string value;
        for (const Assignment::Piece& piece : reported.pieces) {
          value += piece.bytes;
        }
        return give_bytes(attribute, bytes_of_text(value.substr(0, reported.most_bytes)));
      }
    }
  }
  return std::nullopt;
}

// Empty if the attribute is the token's to give.
std::optional<Status> give_bound(CallScope& scope, CK_OBJECT_HANDLE object,
                                 CK_ATTRIBUTE& attribute) {
  const auto& binding = scope.device.rulebook.profile().behaviour.binding;
  if (!binding ||
      (attribute.type != binding->attribute && attribute.type != CKA_ALLOWED_MECHANISMS)) {
    return std::nullopt;
  }
  const ObjectFacts* facts = scope.facts_of(object);
  const BoundAlgorithm* bound =
      facts != nullptr && facts->bound ? binding->find(*facts->bound) : nullptr;
  if (bound == nullptr) {
    return std::nullopt;
  }
  return attribute.type == binding->attribute ? give(attribute, {&*facts->bound, 1})
                                              : give(attribute, bound->mechanisms);
}

bool is_tolerated_lack_of_search(CallScope& scope, Status status) {
  return status == CKR_OPERATION_NOT_INITIALIZED && !scope.is_ruled &&
         scope.tolerates({scope.call.function}, Tolerance::kNoSearch);
}

}  // namespace

void destroy_unasked(CallScope& scope, CK_OBJECT_HANDLE object) {
  // One that the token will not destroy stays: the program's own call has succeeded.
  static_cast<void>(destroy_below(scope, scope.call.unpriced(args::DestroyObject{object}), object));
}

Status judge(CallScope& scope, const args::DestroyObject& destroy) {
  const Decision decision =
      scope.decide({.function = Function::C_DestroyObject, .key = destroy.object});
  if (decision.rule != nullptr) {
    return scope.settle(*decision.rule);
  }
  std::vector<CK_OBJECT_HANDLE> companions;
  for (const Decision::Change& change : decision.changes) {
    if (change.rule->also_destroy) {
      std::ranges::copy(companions_of(scope, destroy.object, *change.rule->also_destroy),
                        std::back_inserter(companions));
    }
  }
  P11EMU_TRY(destroy_below(scope, scope.call, destroy.object));
  for (const CK_OBJECT_HANDLE companion : companions) {
    destroy_unasked(scope, companion);
  }
  return CKR_OK;
}

Status judge(CallScope& scope, const args::GetObjectSize& size) {
  return pass_unless_decided(scope, {.function = Function::C_GetObjectSize, .key = size.object});
}

Status judge(CallScope& scope, const args::GetAttributes& get) {
  const auto decision_on = [&](Template attributes) {
    return scope.decide(
        {.function = Function::C_GetAttributeValue, .key = get.object, .attributes = attributes});
  };
  const Decision whole = decision_on(get.attributes);
  const Rule* first = whole.rule;
  if (first == nullptr && whole.changes.empty() &&
      !scope.device.rulebook.profile().behaviour.binding) [[likely]] {
    return scope.device.below.handle(scope.call);
  }
  std::vector<Decision> decisions;
  for (const CK_ATTRIBUTE& attribute : get.attributes) {
    decisions.push_back(first != nullptr ? decision_on({&attribute, 1}) : whole);
  }
  decisions.push_back(whole);
  for (const Decision& each : decisions) {
    if (each.rule != nullptr && !is_about_one_attribute(*each.rule->code)) {
      return scope.settle(*each.rule);
    }
  }

  Status result = first != nullptr ? *first->code : CKR_OK;
  std::vector<CK_ATTRIBUTE*> places;
  std::vector<CK_ATTRIBUTE> rest;
  for (std::size_t index = 0; index < get.attributes.size(); ++index) {
    CK_ATTRIBUTE& attribute = get.attributes[index];
    if (decisions[index].rule != nullptr) {
      attribute.ulValueLen = CK_UNAVAILABLE_INFORMATION;
    } else if (const std::optional<Status> reported = give_reported(decisions[index], attribute)) {
      result = result.ok() ? *reported : result;
    } else if (const std::optional<Status> given = give_bound(scope, get.object, attribute)) {
      result = result.ok() ? *given : result;
    } else {
      places.push_back(&attribute);
      rest.push_back(attribute);
    }
  }
  // Never empty, since the token is to say whether the object is there.
  rest.push_back({CKA_CLASS, nullptr, 0});
  const Status status =
      scope.device.below.handle(scope.call.with(args::GetAttributes{get.object, rest}));
  for (std::size_t index = 0; index < places.size(); ++index) {
    places[index]->ulValueLen = rest[index].ulValueLen;
  }
  if (result.ok() || (!status.ok() && !is_about_one_attribute(status))) {
    return status;
  }
  if (first != nullptr) {
    scope.name(*first);
  }
  return result;
}

Status judge(CallScope& scope, const args::FindInit& find) {
  if (const Rule* rule = scope.decide({Function::C_FindObjectsInit}).rule) {
    return scope.settle(*rule);
  }
  if ((scope.session->active & CKF_FIND_OBJECTS) != 0 &&
      scope.tolerates({Function::C_FindObjectsInit}, Tolerance::kSecondSearch)) {
    P11EMU_TRY(scope.device.below.handle(scope.call.unpriced(args::FindFinal{})));
    scope.session->active &= ~CKF_FIND_OBJECTS;
  }
  const Behaviour& behaviour = scope.device.rulebook.profile().behaviour;
  if (behaviour.binding) {
    Draft search(find.match);
    bind_search(behaviour, search);
    P11EMU_TRY(scope.device.below.handle(scope.call.with(args::FindInit{search.attributes()})));
  } else {
    P11EMU_TRY(scope.device.below.handle(scope.call));
  }
  scope.session->active |= CKF_FIND_OBJECTS;
  return CKR_OK;
}

Status judge(CallScope& scope, const args::Find& find) {
  const Status status = pass_unless_decided(scope, {Function::C_FindObjects});
  if (!is_tolerated_lack_of_search(scope, status)) {
    return status;
  }
  find.found = 0;
  return CKR_OK;
}

Status judge(CallScope& scope, const args::FindFinal& /*find*/) {
  const Status status = pass_unless_decided(scope, {Function::C_FindObjectsFinal});
  P11EMU_TRY(is_tolerated_lack_of_search(scope, status) ? Status() : status);
  scope.session->active &= ~CKF_FIND_OBJECTS;
  return CKR_OK;
}

}  // namespace p11emu::rules
