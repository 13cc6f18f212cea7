// What the TLS mechanisms share.
#pragma once

#include "provider/token/crypto/kdf.h"
#include "provider/token/mechanisms/mechanism.h"

namespace p11emu::token {

inline constexpr std::size_t kTlsSecretSize = 48;

inline KeyTypes tls_secrets() { return {{CKK_GENERIC_SECRET}, kTlsSecretSize, kTlsSecretSize}; }

struct TlsRandoms {
  static Result<TlsRandoms> from(const CK_SSL3_RANDOM_DATA& given) {
    const ByteView client = P11EMU_TRY(bytes_at(given.pClientRandom, given.ulClientRandomLen));
    const ByteView server = P11EMU_TRY(bytes_at(given.pServerRandom, given.ulServerRandomLen));
    return TlsRandoms{client, server};
  }

  ByteView client;
  ByteView server;
};

}  // namespace p11emu::token
