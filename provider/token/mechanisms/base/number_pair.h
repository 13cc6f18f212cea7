// DSA and ECDSA signatures, which the standard writes as r and then s, in equal halves.
#pragma once

#include "provider/token/crypto/numbers.h"

namespace p11emu::token {

inline Status write_pair(const BIGNUM* r, const BIGNUM* s, ByteSpan signature) {
  const auto half = static_cast<int>(signature.size() / 2);
  P11EMU_TRY(check(BN_bn2binpad(r, signature.data(), half)));
  return check(BN_bn2binpad(s, signature.data() + half, half));
}

// `set` hands both numbers over to `pair`.
template <class Pair>
void read_pair(ByteView signature, Pair* pair, int (*set)(Pair*, BIGNUM*, BIGNUM*)) {
  BigNumber r = to_number(signature.first(signature.size() / 2));
  BigNumber s = to_number(signature.last(signature.size() / 2));
  set(pair, r.release(), s.release());
}

// Both algorithms use no more of a hash than half the length of the signatures that they make.
inline int used_length(ByteView hash, std::size_t signature_size) {
  return static_cast<int>(std::min(hash.size(), signature_size / 2));
}

}  // namespace p11emu::token
