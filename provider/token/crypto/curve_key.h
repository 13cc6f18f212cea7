// Keys on Weierstrass, Edwards and Montgomery curves.
#pragma once

#include "provider/token/crypto/asymmetric_key.h"
#include "provider/token/crypto/curve.h"

namespace p11emu::token {

extern const KeyFormat kCurveFormat;

Result<Curve> curve_in(const AttributeSet& attributes, CK_KEY_TYPE type);
Result<Pkey> generate_on(const Curve& curve);

// Null for an Edwards or a Montgomery key. It lives as long as `key`.
EC_KEY* weierstrass_key(const EVP_PKEY& key);

}  // namespace p11emu::token
