// Makes a Call's Operation from a mechanism.
#pragma once

#include "emulator/call.h"
#include "emulator/rules/object_facts.h"

namespace p11emu {

// Wrapping and encapsulating count as encrypting, and their inverses as decrypting.
Operation operation_of(CK_MECHANISM_TYPE mechanism, Role role);

// For kInit and kUpdate, a role's function of that kind. Otherwise the one that takes all input.
Function function_of(CallKind kind, Role role);

Operation with_key_bits(Operation operation, std::uint32_t key_bits);
// With the size or the parameter set of a key that suits it.
Operation sized_for(Operation operation, const rules::ObjectFacts& key);

}  // namespace p11emu
