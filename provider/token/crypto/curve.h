#pragma once

#include <openssl/ec.h>

#include "provider/token/crypto/libcrypto.h"

namespace p11emu::token {

using EcKey = Owned<EC_KEY, EC_KEY_free>;
using EcPoint = Owned<EC_POINT, EC_POINT_free>;

// The curve that CKA_EC_PARAMS names.
struct Curve {
  static Result<Curve> from(CK_KEY_TYPE type, ByteView parameters);

  // Whether it is an Edwards or a Montgomery curve, whose keys are strings of bytes.
  [[nodiscard]] bool is_raw() const { return raw_size != 0; }
  // A key on this Weierstrass curve, with no value yet.
  [[nodiscard]] Result<EcKey> empty_key() const;

  int nid;
  std::size_t raw_size = 0;
};

// Both take a point as it is, or inside a DER OCTET STRING, and give `invalid` for anything else.
Result<EcPoint> decode_point(const EC_GROUP& group, ByteView encoded, CK_RV invalid);
Result<Pkey> decode_raw_point(const Curve& curve, ByteView encoded, CK_RV invalid);

// The length of a coordinate, and so of a shared secret.
std::size_t field_size(const EC_GROUP& group);

}  // namespace p11emu::token
