#pragma once

#include <vector>

#include "clients/papers/papers.h"
#include "clients/report/report.h"

namespace p11emu::clients {

// Runs the experiments of these papers or, if there are none, of all.
Report reproduce(const std::vector<const Paper*>& chosen);

}  // namespace p11emu::clients
