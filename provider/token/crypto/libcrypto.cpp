#include "provider/token/crypto/libcrypto.h"

#include <openssl/err.h>
#include <openssl/rand.h>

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

Status fill_random(ByteSpan bytes) {
  return check(RAND_bytes_ex(nullptr, bytes.data(), bytes.size(), 0));
}

}  // namespace p11emu::token
