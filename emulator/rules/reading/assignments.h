// Reads the values that rules give to attributes, under `force`, `default` and `report`.
#pragma once

#include "emulator/rules/reading/vocabulary.h"

namespace p11emu::rules {

Assignment read_assignment(Value value, CK_ATTRIBUTE_TYPE type, bool is_forced,
                           const Vocabulary& names);

}  // namespace p11emu::rules
