// From the standard's mechanisms to the emulator's operations.
#pragma once

#include "emulator/operation.h"
#include "provider/interface/operation_kind.h"

namespace p11emu {

Role role_of(OperationKind kind);

// Wrapping a key counts as encrypting, and unwrapping as decrypting.
Operation operation_of(CK_MECHANISM_TYPE mechanism, Role role);

}  // namespace p11emu
