#include "emulator/judging/consequences.h"

#include <algorithm>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/key_uses.h"

namespace p11emu {
namespace {

using rules::Truth;

// For a call that fails if a rule has given the flag this value, and `is_exposed` holds.
Consequence fails_if(const HeldObject& object, CK_ATTRIBUTE_TYPE flag, bool value, CK_RV code,
                     Truth is_exposed = Truth::kYes) {
  const std::optional<bool> held = object.is_certain ? object.held.flag(flag) : std::nullopt;
  if (is_exposed == Truth::kNo || held == !value) {
    return {};
  }
  return {object.cause_of(flag), code, held && is_exposed == Truth::kYes};
}

std::optional<CK_ATTRIBUTE_TYPE> permission_for(CK_FLAGS use) {
  for (const auto& [attribute, uses] : kUsePermissions) {
    if ((uses & use) != 0) {
      return attribute;
    }
  }
  return std::nullopt;
}

bool asks_for_secret(const TracedCall& traced) {
  const std::optional<CK_OBJECT_CLASS> object_class = traced.key.facts.object_class;
  return traced.call.function == Function::C_GetAttributeValue && object_class &&
         !traced.templates.empty() &&
         std::ranges::any_of(traced.templates[0].attributes, [&](const TracedAttribute& each) {
           return is_secret_attribute(*object_class, each.type);
         });
}

// By the program's own choice, or the token's default.
bool is_hidden_anyway(const TracedObject& seen, const HeldObject& key) {
  return (seen.flag(CKA_SENSITIVE) == true && key.cause_of(CKA_SENSITIVE) == nullptr) ||
         (seen.flag(CKA_EXTRACTABLE) == false && key.cause_of(CKA_EXTRACTABLE) == nullptr);
}

}  // namespace

Consequence consequence_for_key(const TracedCall& traced, const HeldObject& key,
                                const Viewer& viewer) {
  // The program may have the handle from a search, which on the device would not have given it.
  if (key.removed_by != nullptr) {
    return {key.removed_by, CKR_OBJECT_HANDLE_INVALID};
  }
  Consequence found = fails_if(key, CKA_PRIVATE, true, CKR_OBJECT_HANDLE_INVALID,
                               std::min(opposite(viewer.sees_private), Truth::kUnknown));
  if (const auto permission = permission_for(rules::use_of(traced.call.function))) {
    found.consider(fails_if(key, *permission, false, CKR_KEY_FUNCTION_NOT_PERMITTED));
    found.consider({key.cause_of(CKA_KEY_TYPE), CKR_KEY_TYPE_INCONSISTENT});
  } else if (asks_for_secret(traced) && !is_hidden_anyway(traced.key, key)) {
    found.consider(fails_if(key, CKA_SENSITIVE, true, CKR_ATTRIBUTE_SENSITIVE));
    found.consider(fails_if(key, CKA_EXTRACTABLE, false, CKR_ATTRIBUTE_SENSITIVE));
  }
  return found;
}

Consequence consequence_for_wrapped(const HeldObject& key) {
  return key.removed_by != nullptr ? Consequence{key.removed_by, CKR_KEY_HANDLE_INVALID}
                                   : fails_if(key, CKA_EXTRACTABLE, false, CKR_KEY_UNEXTRACTABLE);
}

Consequence consequence_for_new(const HeldObject& made, const Viewer& viewer,
                                std::optional<rules::Access> access) {
  Consequence found =
      fails_if(made, CKA_TOKEN, true, CKR_SESSION_READ_ONLY,
               access ? rules::truth_of(access == rules::Access::kReadOnly) : Truth::kUnknown);
  found.consider(
      fails_if(made, CKA_PRIVATE, true, CKR_USER_NOT_LOGGED_IN, opposite(viewer.sees_private)));
  return found;
}

}  // namespace p11emu
