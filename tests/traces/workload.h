#pragma once

#include <functional>

#include "tests/support/client.h"

namespace p11emu::test {

// Makes the same calls for the same seed: every kind that is priced or coalesced in its own way,
// in two sessions, with mistakes. `pause` is called between them.
void run_workload(
    const Client& client, std::uint32_t seed, const std::function<void()>& pause = [] {});

}  // namespace p11emu::test
