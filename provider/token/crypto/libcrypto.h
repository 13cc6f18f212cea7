// The module's private copy of libcrypto: starting it, owning its objects, and random bytes.
#pragma once

#include <openssl/bn.h>
#include <openssl/evp.h>

#include <memory>
#include <new>

#include "provider/interface/secret_bytes.h"
#include "provider/interface/status.h"

namespace p11emu::token {

// Must come before any other libcrypto call; may be repeated. Throws std::runtime_error.
void initialise_libcrypto();

// For when a libcrypto call has failed: empties this thread's error queue and gives `code`.
Status libcrypto_failure(CK_RV code = CKR_FUNCTION_FAILED);

// libcrypto's usual convention, in which a positive result is success.
inline Status check(int result, CK_RV otherwise = CKR_FUNCTION_FAILED) {
  return result > 0 ? CKR_OK : libcrypto_failure(otherwise);
}

// For results that are null only if memory ran out.
template <class T>
T* allocated(T* object) {
  if (object == nullptr) {
    static_cast<void>(libcrypto_failure());
    throw std::bad_alloc();
  }
  return object;
}

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* object) const {
    Free(object);
  }
};

template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using BigNumber = Owned<BIGNUM, BN_clear_free>;
using CipherContext = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;
using Pkey = Owned<EVP_PKEY, EVP_PKEY_free>;
using PkeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

// Values to give to libcrypto. They point to their arguments.
OSSL_PARAM bytes_parameter(const char* name, ByteView bytes);
OSSL_PARAM text_parameter(const char* name, const char* text);

// Runs one of libcrypto's i2d functions.
template <class T>
Result<SecretBytes> to_der(int (*encode)(const T*, unsigned char**), const T* object) {
  unsigned char* der = nullptr;
  const int size = encode(object, &der);
  P11EMU_TRY(check(size));
  SecretBytes bytes(der, der + size);
  OPENSSL_clear_free(der, size);
  return bytes;
}

// Both refuse more than INT_MAX bytes.
Status fill_random(ByteSpan bytes);
// The seed is not counted as entropy, so it cannot weaken the generator.
Status mix_into_random(ByteView seed);

}  // namespace p11emu::token
