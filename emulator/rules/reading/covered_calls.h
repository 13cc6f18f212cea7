#pragma once

#include "emulator/rules/rule.h"

namespace p11emu::rules {

// Those of the calls under a rule's `when` that have its selectors and can take its effect.
FunctionSet calls_covered_by(const Rule& rule, bool names_its_calls);

}  // namespace p11emu::rules
