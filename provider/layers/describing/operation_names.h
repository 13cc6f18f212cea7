// From the standard's mechanisms to the emulator's operations.
#pragma once

#include "emulator/operation.h"
#include "provider/interface/operation_kind.h"

namespace p11emu {

Role role_of(OperationKind kind);

// Names the mechanism, and knows nothing of the key.
Operation unsized_operation(CK_MECHANISM_TYPE mechanism, Role role);

}  // namespace p11emu
