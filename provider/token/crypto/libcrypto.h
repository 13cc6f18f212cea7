// The module's private copy of libcrypto: starting it, owning its objects, and random bytes.
#pragma once

#include <openssl/bn.h>
#include <openssl/evp.h>

#include <memory>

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

Status fill_random(ByteSpan bytes);

}  // namespace p11emu::token
