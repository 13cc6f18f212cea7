#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "clients/measure/operations.h"

namespace p11emu::clients {
namespace {

// Serves as key and IV.
constexpr std::array<std::uint8_t, 64> kZeros{};

BulkOperation host_digest(const BulkAlgorithm& algorithm) {
  const std::shared_ptr<EVP_MD> digest(EVP_MD_fetch(nullptr, algorithm.host_name, nullptr),
                                       EVP_MD_free);
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!digest || !context) {
    return {};
  }
  return [digest, context](ByteSpan input, ByteSpan output) {
    check_host(EVP_DigestInit_ex2(context.get(), digest.get(), nullptr));
    check_host(EVP_DigestUpdate(context.get(), input.data(), input.size()));
    check_host(EVP_DigestFinal_ex(context.get(), output.data(), nullptr));
  };
}

BulkOperation host_mac(const BulkAlgorithm& algorithm) {
  const std::shared_ptr<EVP_MAC> mac(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
  const std::shared_ptr<EVP_MAC_CTX> context(mac ? EVP_MAC_CTX_new(mac.get()) : nullptr,
                                             EVP_MAC_CTX_free);
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST,
                                       const_cast<char*>(algorithm.host_name), 0),
      OSSL_PARAM_construct_end()};
  if (!context || EVP_MAC_CTX_set_params(context.get(), parameters.data()) != 1) {
    return {};
  }
  return [context, key_bytes = algorithm.key.bytes](ByteSpan input, ByteSpan output) {
    std::size_t size = 0;
    check_host(EVP_MAC_init(context.get(), kZeros.data(), key_bytes, nullptr));
    check_host(EVP_MAC_update(context.get(), input.data(), input.size()));
    check_host(EVP_MAC_final(context.get(), output.data(), &size, output.size()));
  };
}

BulkOperation host_cipher(const BulkAlgorithm& algorithm, bool encrypts) {
  const std::shared_ptr<EVP_CIPHER> cipher(EVP_CIPHER_fetch(nullptr, algorithm.host_name, nullptr),
                                           EVP_CIPHER_free);
  const std::shared_ptr<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  if (!cipher || !context) {
    return {};
  }
  check_host(
      EVP_CipherInit_ex2(context.get(), cipher.get(), nullptr, nullptr, encrypts ? 1 : 0, nullptr));
  check_host(EVP_CIPHER_CTX_set_padding(context.get(), 0));
  return [context, encrypts](ByteSpan input, ByteSpan output) {
    int size = 0;
    check_host(EVP_CipherInit_ex2(context.get(), nullptr, kZeros.data(), kZeros.data(),
                                  /*unchanged*/ -1, nullptr));
    check_host(EVP_CipherUpdate(context.get(), output.data(), &size, input.data(),
                                static_cast<int>(input.size())));
    if (encrypts) {
      check_host(EVP_EncryptFinal_ex(context.get(), output.data() + size, &size));
    }
  };
}

}  // namespace

void check_host(int result) {
  if (result != 1) {
    throw std::runtime_error("libcrypto failed on the host: check OpenSSL's configuration");
  }
}

BulkOperation host_decryption(const BulkAlgorithm& cipher) {
  return host_cipher(cipher, /*encrypts=*/false);
}

BulkOperation host_operation(const BulkAlgorithm& algorithm) {
  if (algorithm.family == Family::kDigest) {
    return host_digest(algorithm);
  }
  return algorithm.family == Family::kMac ? host_mac(algorithm)
                                          : host_cipher(algorithm, /*encrypts=*/true);
}

}  // namespace p11emu::clients
