#pragma once

#include "tests/fuzz/support/target.h"

namespace p11emu::test {

using RawTemplate = std::vector<CK_ATTRIBUTE>;

// A few attributes of any type, mostly in the right form.
RawTemplate loose_template(Input& input, int depth = 0);
// That of one of the target's keys, with a few attributes dropped, changed or added.
RawTemplate key_template(Input& input, const Target& target);
// For C_GetAttributeValue, with buffers of any size.
RawTemplate empty_template(Input& input, int depth = 0);

}  // namespace p11emu::test
