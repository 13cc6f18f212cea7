#include "provider/token/crypto/libcrypto.h"

#include <openssl/err.h>
#include <openssl/rand.h>

#include <climits>
#include <stdexcept>

namespace p11emu::token {

void initialise_libcrypto() {
  // An exit handler would run while the host still calls us, and the host's configuration may
  // name a provider that is this module.
  if (OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) != 1) {
    throw std::runtime_error("libcrypto could not be initialised");
  }
}

Status libcrypto_failure(CK_RV code) {
  ERR_clear_error();
  return code;
}

OSSL_PARAM bytes_parameter(const char* name, ByteView bytes) {
  // libcrypto takes a null pointer for a missing value, not an empty one.
  const void* data = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  return OSSL_PARAM_construct_octet_string(name, const_cast<void*>(data), bytes.size());
}

OSSL_PARAM text_parameter(const char* name, const char* text) {
  return OSSL_PARAM_construct_utf8_string(name, const_cast<char*>(text), 0);
}

Status fill_random(ByteSpan bytes) {
  P11EMU_TRY(require(bytes.size() <= INT_MAX, CKR_ARGUMENTS_BAD));
  return check(RAND_bytes_ex(nullptr, bytes.data(), bytes.size(), 0));
}

Status mix_into_random(ByteView seed) {
  P11EMU_TRY(require(seed.size() <= INT_MAX, CKR_ARGUMENTS_BAD));
  RAND_add(seed.data(), static_cast<int>(seed.size()), 0);
  return CKR_OK;
}

}  // namespace p11emu::token
