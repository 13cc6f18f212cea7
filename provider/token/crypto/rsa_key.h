#pragma once

#include "provider/token/crypto/asymmetric_key.h"
#include "provider/token/crypto/numbers.h"

namespace p11emu::token {

inline constexpr BitRange kRsaBits{512, 16384};

extern const KeyFormat kRsaFormat;

Result<BigNumber> read_public_exponent(const AttributeSet& attributes);

}  // namespace p11emu::token
