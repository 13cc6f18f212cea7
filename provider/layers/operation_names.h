// From the standard's mechanisms to the emulator's operations.
#pragma once

#include "emulator/call.h"
#include "provider/interface/operation_kind.h"

namespace p11emu {

Role role_of(OperationKind kind);

// Wrapping a key counts as encrypting, and unwrapping as decrypting.
Operation operation_of(CK_MECHANISM_TYPE mechanism, Role role);

Operation with_key_bits(Operation operation, std::uint32_t key_bits);

}  // namespace p11emu
