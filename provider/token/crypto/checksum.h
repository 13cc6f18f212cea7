// Notices accidents to bytes that leave the module. Part of the formats of tokens and saved states.
#pragma once

#include "provider/interface/secret_bytes.h"
#include "provider/interface/status.h"

namespace p11emu::token {

// The bytes, then the first 8 of their SHA-256.
Result<SecretBytes> with_checksum(ByteView bytes);

// What stands before the checksum, which is never nothing, or else `altered`.
Result<ByteView> without_checksum(ByteView checked, CK_RV altered);

}  // namespace p11emu::token
