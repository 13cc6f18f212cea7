#pragma once

#include "emulator/rules/rulebook.h"

namespace p11emu {

// For a single-part call that names an algorithm and no mechanism. Null unless the device refuses
// it with every mechanism that computes that algorithm.
const rules::Rule* refusal_of_algorithm(const rules::Rulebook& rulebook, Call call);

// The same, and gives the call a function and a mechanism with which the device accepts it.
const rules::Rule* choose_mechanism(const rules::Rulebook& rulebook, Call& call);

}  // namespace p11emu
