// Mechanisms' parameters. Their values are arbitrary, but their pointers are good for the lengths
// beside them, as the standard requires of a caller.
#pragma once

#include "tests/fuzz/support/input.h"

namespace p11emu::test {

ByteSpan parameter_for(CK_MECHANISM_TYPE mechanism, Input& input);
// For one message of any of the authenticated ciphers.
ByteSpan message_parameter(Input& input);

}  // namespace p11emu::test
