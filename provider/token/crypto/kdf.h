// libcrypto's key derivation functions. Each gives `size` bytes.
#pragma once

#include <initializer_list>
#include <string_view>

#include "provider/token/crypto/hash.h"

namespace p11emu::token {

Result<SecretBytes> hkdf_extract(const Hash& hash, ByteView secret, ByteView salt);
Result<SecretBytes> hkdf_expand(const Hash& hash, ByteView key, ByteView info, std::size_t size);

// ANSI X9.63.
Result<SecretBytes> x963_kdf(const Hash& hash, ByteView secret, ByteView info, std::size_t size);

// libcrypto's name for the hash of a TLS PRF. CKM_TLS_PRF stands for that of TLS 1.0 and 1.1.
Result<const char*> tls_prf_hash(CK_MECHANISM_TYPE mechanism);

// The PRF of the label and the seed, which are given as pieces to join.
Result<SecretBytes> tls_prf(const char* hash, ByteView secret,
                            std::initializer_list<ByteView> label_and_seed, std::size_t size);

inline ByteView text_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

}  // namespace p11emu::token
