// libcrypto's key derivation functions. Each gives `size` bytes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "provider/token/crypto/hash.h"

namespace p11emu::token {

Result<SecretBytes> hkdf_extract(const Hash& hash, ByteView secret, ByteView salt);
Result<SecretBytes> hkdf_expand(const Hash& hash, ByteView key, ByteView info, std::size_t size);

// One digest, by libcrypto's name. Only SHAKE heeds `size`.
Result<SecretBytes> hash_kdf(const char* hash, ByteView secret, std::size_t size);

// What follows ECDH: the function of ANSI X9.63, that of NIST SP 800-56A, or none.
class AgreementKdf {
 public:
  struct Row;

  // `info` must outlive it.
  static Result<AgreementKdf> from(CK_EC_KDF_TYPE type, ByteView info);

  // By default it gives as much as the hash. With no function it gives the secret.
  [[nodiscard]] Result<SecretBytes> apply(ByteView secret, std::optional<std::size_t> size) const;

 private:
  const Row* row_ = nullptr;
  ByteView info_;
};

// libcrypto's name for the hash of a TLS PRF. CKM_TLS_PRF stands for that of TLS 1.0 and 1.1.
Result<const char*> tls_prf_hash(CK_MECHANISM_TYPE mechanism);

// The PRF of the label and the seed, which are given as pieces to join.
Result<SecretBytes> tls_prf(const char* hash, ByteView secret,
                            std::initializer_list<ByteView> label_and_seed, std::size_t size);

}  // namespace p11emu::token
