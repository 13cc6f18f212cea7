// Calls that no rule refuses, but that fail because of what a rule has done to an object.
#pragma once

#include <optional>

#include "emulator/judging/token_model.h"
#include "emulator/trace/traced_call.h"

namespace p11emu {

struct Consequence {
  // Null if there is none.
  const rules::Rule* cause = nullptr;
  // What the token would answer.
  CK_RV code = CKR_OK;
  bool is_certain = false;

  // Keeps the first that is certain, or else the first.
  void consider(const Consequence& other) {
    if (other.cause != nullptr && (cause == nullptr || (other.is_certain && !is_certain))) {
      *this = other;
    }
  }
};

// For the call's `key`, and the key that C_WrapKey wraps.
Consequence consequence_for_key(const TracedCall& traced, const HeldObject& key,
                                const Viewer& viewer);
Consequence consequence_for_wrapped(const HeldObject& key);
// `access` is the session's.
Consequence consequence_for_new(const HeldObject& made, const Viewer& viewer,
                                std::optional<rules::Access> access);

}  // namespace p11emu
