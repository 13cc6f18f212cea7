#pragma once

#include "provider/interface/batch.h"

namespace p11emu::entry {

// The entry point of the batch interface.
CK_RV submit_batch(CK_SESSION_HANDLE session, P11EMU_OPERATION* operations, CK_ULONG count);

}  // namespace p11emu::entry
