#pragma once

#include "clients/calibrate/probing/probe.h"

namespace p11emu::clients {

// Each caller is a thread with a session of its own. `connection` must outlive the runners.
RunnerMaker thread_runners(const Connection& connection);

}  // namespace p11emu::clients
