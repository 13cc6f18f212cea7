#pragma once

#include "emulator/judging/token_model.h"
#include "emulator/rules/rulebook.h"

namespace p11emu {

// Tells the token of a C_DestroyObject that succeeded in the trace. By its `decision`, the device
// may keep the object, or destroy others with it. `object` is the token's, and may be gone after.
void follow_destruction(TokenModel& token, const Viewer& viewer, HeldObject& object,
                        const rules::Decision& decision);

}  // namespace p11emu
