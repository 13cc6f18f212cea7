#pragma once

#include "clients/traces/recording.h"

namespace p11emu::clients {

// What the recorded program did, and where its time went.
Report summarise(const Recording& recording);

}  // namespace p11emu::clients
