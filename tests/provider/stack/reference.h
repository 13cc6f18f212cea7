// libcrypto's answers, to hold the layers' results against.
#pragma once

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <memory>
#include <random>

#include "tests/support/client.h"

namespace p11emu::test {

inline Bytes sha256(ByteView data) {
  Bytes digest(32);
  EVP_Digest(data.data(), data.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return digest;
}

inline Bytes hmac_sha256(ByteView key, ByteView data) {
  Bytes mac(32);
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), data.data(), data.size(), mac.data(),
       nullptr);
  return mac;
}

// With a zero IV and no padding.
inline Bytes aes_128_cbc(ByteView key, ByteView data) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(
      EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  Bytes encrypted(data.size());
  int size = 0;
  EVP_EncryptInit(context.get(), EVP_aes_128_cbc(), key.data(), Bytes(16).data());
  EVP_EncryptUpdate(context.get(), encrypted.data(), &size, data.data(),
                    static_cast<int>(data.size()));
  return encrypted;
}

// Parts of 0 to `longest` bytes.
inline std::vector<ByteView> random_parts(ByteView data, std::size_t longest,
                                          std::mt19937& random) {
  std::vector<ByteView> parts;
  while (!data.empty()) {
    parts.push_back(data.first(std::min(data.size(), random() % (longest + 1))));
    data = data.subspan(parts.back().size());
  }
  return parts;
}

}  // namespace p11emu::test
