#pragma once

#include <atomic>

#include "provider/stack.h"

namespace p11emu::entry {

// Null unless the module is initialised. It stays alive while the reader holds a gate::Pass.
extern constinit std::atomic<Stack*> running_stack;
// How often it has been finalised.
extern constinit std::atomic<unsigned> finalisations;

}  // namespace p11emu::entry
