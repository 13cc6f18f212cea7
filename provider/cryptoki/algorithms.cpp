#include "provider/cryptoki/algorithms.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace p11emu {
namespace {

using namespace std::string_view_literals;

// CKM_AES_GMAC, which NSS's header lacks. A wrapped module may have it.
constexpr CK_MECHANISM_TYPE kAesGmac = 0x108e;

constexpr auto kMechanisms = std::to_array<MechanismAlgorithms>({
    {CKM_MD5, "md5"},
    {CKM_MD5_HMAC, "hmac-md5"},
    {CKM_MD5_HMAC_GENERAL, "hmac-md5"},
    {CKM_SHA_1, "sha1"},
    {CKM_SHA_1_HMAC, "hmac-sha1"},
    {CKM_SHA_1_HMAC_GENERAL, "hmac-sha1"},
    {CKM_SHA224, "sha224"},
    {CKM_SHA224_HMAC, "hmac-sha224"},
    {CKM_SHA224_HMAC_GENERAL, "hmac-sha224"},
    {CKM_SHA256, "sha256"},
    {CKM_SHA256_HMAC, "hmac-sha256"},
    {CKM_SHA256_HMAC_GENERAL, "hmac-sha256"},
    {CKM_SHA384, "sha384"},
    {CKM_SHA384_HMAC, "hmac-sha384"},
    {CKM_SHA384_HMAC_GENERAL, "hmac-sha384"},
    {CKM_SHA512, "sha512"},
    {CKM_SHA512_HMAC, "hmac-sha512"},
    {CKM_SHA512_HMAC_GENERAL, "hmac-sha512"},
    {CKM_SHA512_224, "sha512-224"},
    {CKM_SHA512_224_HMAC, "hmac-sha512-224"},
    {CKM_SHA512_224_HMAC_GENERAL, "hmac-sha512-224"},
    {CKM_SHA512_256, "sha512-256"},
    {CKM_SHA512_256_HMAC, "hmac-sha512-256"},
    {CKM_SHA512_256_HMAC_GENERAL, "hmac-sha512-256"},
    {CKM_SHA3_224, "sha3-224"},
    {CKM_SHA3_224_HMAC, "hmac-sha3-224"},
    {CKM_SHA3_224_HMAC_GENERAL, "hmac-sha3-224"},
    {CKM_SHA3_256, "sha3-256"},
    {CKM_SHA3_256_HMAC, "hmac-sha3-256"},
    {CKM_SHA3_256_HMAC_GENERAL, "hmac-sha3-256"},
    {CKM_SHA3_384, "sha3-384"},
    {CKM_SHA3_384_HMAC, "hmac-sha3-384"},
    {CKM_SHA3_384_HMAC_GENERAL, "hmac-sha3-384"},
    {CKM_SHA3_512, "sha3-512"},
    {CKM_SHA3_512_HMAC, "hmac-sha3-512"},
    {CKM_SHA3_512_HMAC_GENERAL, "hmac-sha3-512"},

    {CKM_AES_ECB, "aes-ecb"},
    {CKM_AES_CBC, "aes-cbc"},
    {CKM_AES_CBC_PAD, "aes-cbc"},
    {CKM_AES_CTR, "aes-ctr"},
    {CKM_AES_GCM, "aes-gcm"},
    {CKM_AES_CCM, "aes-ccm"},
    {CKM_AES_KEY_WRAP, "aes-wrap"},
    {CKM_AES_KEY_WRAP_PAD, "aes-wrap"},
    {CKM_AES_KEY_WRAP_KWP, "aes-wrap"},
    {CKM_AES_CMAC, "aes-cmac"},
    {CKM_AES_CMAC_GENERAL, "aes-cmac"},
    {kAesGmac, "aes-gmac"},
    {CKM_AES_ECB_ENCRYPT_DATA, "aes-ecb"},
    {CKM_AES_CBC_ENCRYPT_DATA, "aes-cbc"},
    {CKM_AES_CTS, "aes"},
    {CKM_DES_ECB, "des-ecb"},
    {CKM_DES_CBC, "des-cbc"},
    {CKM_DES_CBC_PAD, "des-cbc"},
    {CKM_DES_ECB_ENCRYPT_DATA, "des-ecb"},
    {CKM_DES_CBC_ENCRYPT_DATA, "des-cbc"},
    {CKM_DES3_ECB, "des3-ecb"},
    {CKM_DES3_CBC, "des3-cbc"},
    {CKM_DES3_CBC_PAD, "des3-cbc"},
    {CKM_DES3_ECB_ENCRYPT_DATA, "des3-ecb"},
    {CKM_DES3_CBC_ENCRYPT_DATA, "des3-cbc"},
    {CKM_DES3_CMAC, "des3-cmac"},
    {CKM_DES3_CMAC_GENERAL, "des3-cmac"},
    {CKM_CHACHA20, "chacha20"},
    {CKM_CHACHA20_POLY1305, "chacha20-poly1305"},
    {CKM_NSS_CHACHA20_POLY1305, "chacha20-poly1305"},

    {CKM_RSA_X_509, "rsa-private", "rsa-public"},
    {CKM_RSA_PKCS, "rsa-private", "rsa-public"},
    {CKM_RSA_PKCS_OAEP, "rsa-private", "rsa-public"},
    {CKM_RSA_PKCS_PSS, "rsa-private", "rsa-public"},
    {CKM_MD5_RSA_PKCS, "rsa-private", "rsa-public", "md5"},
    {CKM_SHA1_RSA_PKCS, "rsa-private", "rsa-public", "sha1"},
    {CKM_SHA1_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha1"},
    {CKM_SHA224_RSA_PKCS, "rsa-private", "rsa-public", "sha224"},
    {CKM_SHA224_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha224"},
    {CKM_SHA256_RSA_PKCS, "rsa-private", "rsa-public", "sha256"},
    {CKM_SHA256_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha256"},
    {CKM_SHA384_RSA_PKCS, "rsa-private", "rsa-public", "sha384"},
    {CKM_SHA384_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha384"},
    {CKM_SHA512_RSA_PKCS, "rsa-private", "rsa-public", "sha512"},
    {CKM_SHA512_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha512"},
    {CKM_SHA3_224_RSA_PKCS, "rsa-private", "rsa-public", "sha3-224"},
    {CKM_SHA3_224_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha3-224"},
    {CKM_SHA3_256_RSA_PKCS, "rsa-private", "rsa-public", "sha3-256"},
    {CKM_SHA3_256_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha3-256"},
    {CKM_SHA3_384_RSA_PKCS, "rsa-private", "rsa-public", "sha3-384"},
    {CKM_SHA3_384_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha3-384"},
    {CKM_SHA3_512_RSA_PKCS, "rsa-private", "rsa-public", "sha3-512"},
    {CKM_SHA3_512_RSA_PKCS_PSS, "rsa-private", "rsa-public", "sha3-512"},
    {CKM_ECDSA, "ecdsa-sign", "ecdsa-verify"},
    {CKM_ECDSA_SHA1, "ecdsa-sign", "ecdsa-verify", "sha1"},
    {CKM_ECDSA_SHA224, "ecdsa-sign", "ecdsa-verify", "sha224"},
    {CKM_ECDSA_SHA256, "ecdsa-sign", "ecdsa-verify", "sha256"},
    {CKM_ECDSA_SHA384, "ecdsa-sign", "ecdsa-verify", "sha384"},
    {CKM_ECDSA_SHA512, "ecdsa-sign", "ecdsa-verify", "sha512"},
    {CKM_ECDSA_SHA3_224, "ecdsa-sign", "ecdsa-verify", "sha3-224"},
    {CKM_ECDSA_SHA3_256, "ecdsa-sign", "ecdsa-verify", "sha3-256"},
    {CKM_ECDSA_SHA3_384, "ecdsa-sign", "ecdsa-verify", "sha3-384"},
    {CKM_ECDSA_SHA3_512, "ecdsa-sign", "ecdsa-verify", "sha3-512"},
    {CKM_DSA, "dsa-sign", "dsa-verify"},
    {CKM_DSA_SHA1, "dsa-sign", "dsa-verify", "sha1"},
    {CKM_DSA_SHA224, "dsa-sign", "dsa-verify", "sha224"},
    {CKM_DSA_SHA256, "dsa-sign", "dsa-verify", "sha256"},
    {CKM_DSA_SHA384, "dsa-sign", "dsa-verify", "sha384"},
    {CKM_DSA_SHA512, "dsa-sign", "dsa-verify", "sha512"},
    {CKM_DSA_SHA3_224, "dsa-sign", "dsa-verify", "sha3-224"},
    {CKM_DSA_SHA3_256, "dsa-sign", "dsa-verify", "sha3-256"},
    {CKM_DSA_SHA3_384, "dsa-sign", "dsa-verify", "sha3-384"},
    {CKM_DSA_SHA3_512, "dsa-sign", "dsa-verify", "sha3-512"},
    {CKM_EDDSA, "eddsa-sign", "eddsa-verify"},
    {CKM_ECDH1_DERIVE, "ecdh"},
    {CKM_ECDH1_COFACTOR_DERIVE, "ecdh"},
    {CKM_DH_PKCS_DERIVE, "dh"},

    {CKM_RSA_PKCS_KEY_PAIR_GEN, "rsa-keygen"},
    {CKM_EC_KEY_PAIR_GEN, "ec-keygen"},
    {CKM_EC_EDWARDS_KEY_PAIR_GEN, "ec-keygen"},
    {CKM_EC_MONTGOMERY_KEY_PAIR_GEN, "ec-keygen"},
    {CKM_DSA_KEY_PAIR_GEN, "dsa-keygen"},
    {CKM_DH_PKCS_KEY_PAIR_GEN, "dh-keygen"},
    {CKM_DSA_PARAMETER_GEN, "parameter-gen"},
    {CKM_DH_PKCS_PARAMETER_GEN, "parameter-gen"},
    {CKM_AES_KEY_GEN, "secret-keygen"},
    {CKM_DES_KEY_GEN, "secret-keygen"},
    {CKM_DES2_KEY_GEN, "secret-keygen"},
    {CKM_DES3_KEY_GEN, "secret-keygen"},
    {CKM_CHACHA20_KEY_GEN, "secret-keygen"},
    {CKM_GENERIC_SECRET_KEY_GEN, "secret-keygen"},
    {CKM_HKDF_KEY_GEN, "secret-keygen"},
    {CKM_SSL3_PRE_MASTER_KEY_GEN, "secret-keygen"},
    {CKM_TLS_PRE_MASTER_KEY_GEN, "secret-keygen"},
    {CKM_HKDF_DERIVE, "hkdf"},
    {CKM_HKDF_DATA, "hkdf"},
    {CKM_PKCS5_PBKD2, "pbkdf2"},
    {CKM_TLS12_MASTER_KEY_DERIVE, "tls-prf"},
    {CKM_TLS12_MASTER_KEY_DERIVE_DH, "tls-prf"},
    {CKM_TLS12_KEY_AND_MAC_DERIVE, "tls-prf"},
    {CKM_TLS12_KEY_SAFE_DERIVE, "tls-prf"},
    {CKM_TLS12_KDF, "tls-prf"},
    {CKM_TLS_KDF, "tls-prf"},
    {CKM_TLS_MAC, "tls-prf"},
    {CKM_TLS12_MAC, "tls-prf"},
    {CKM_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE, "tls-prf"},
    {CKM_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE_DH, "tls-prf"},
});

struct Curve {
  // How CKA_EC_PARAMS ends: with the curve's object identifier or name.
  std::string_view ending;
  std::uint32_t bits;
};

constexpr auto kCurves = std::to_array<Curve>({
    {"\x2a\x86\x48\xce\x3d\x03\x01\x01"sv, 192},      // P-192
    {"\x2b\x81\x04\x00\x21"sv, 224},                  // P-224
    {"\x2a\x86\x48\xce\x3d\x03\x01\x07"sv, 256},      // P-256
    {"\x2b\x81\x04\x00\x22"sv, 384},                  // P-384
    {"\x2b\x81\x04\x00\x23"sv, 521},                  // P-521
    {"\x2b\x81\x04\x00\x0a"sv, 256},                  // secp256k1
    {"\x2b\x24\x03\x03\x02\x08\x01\x01\x07"sv, 256},  // brainpoolP256r1
    {"\x2b\x24\x03\x03\x02\x08\x01\x01\x0b"sv, 384},  // brainpoolP384r1
    {"\x2b\x24\x03\x03\x02\x08\x01\x01\x0d"sv, 512},  // brainpoolP512r1
    {"\x2b\x65\x6e"sv, 256},                          // X25519
    {"\x2b\x65\x70"sv, 256},                          // Ed25519
    {"\x2b\x06\x01\x04\x01\xda\x47\x0f\x01"sv, 256},  // NSS's X25519
    {"\x2b\x65\x6f"sv, 448},                          // X448
    {"\x2b\x65\x71"sv, 448},                          // Ed448
    {"25519", 256},
    {"448", 448},
});

std::uint64_t bits_stated_by(const CK_ATTRIBUTE& attribute) {
  const std::string_view value(static_cast<const char*>(attribute.pValue), attribute.ulValueLen);
  CK_ULONG number = 0;
  if (value.size() == sizeof number) {
    std::memcpy(&number, value.data(), sizeof number);
  }
  switch (attribute.type) {
    case CKA_MODULUS_BITS:
    case CKA_PRIME_BITS:
      return number;
    case CKA_VALUE_LEN:
      return number * 8;
    case CKA_MODULUS:
    case CKA_PRIME: {
      const std::size_t top = value.find_first_not_of('\0');
      return top == std::string_view::npos
                 ? 0
                 : (value.size() - top) * 8 -
                       std::countl_zero(static_cast<std::uint8_t>(value[top]));
    }
    case CKA_EC_PARAMS: {
      const auto curve = std::ranges::find_if(
          kCurves, [&](const Curve& each) { return value.ends_with(each.ending); });
      return curve == kCurves.end() ? 0 : curve->bits;
    }
    default:
      return 0;
  }
}

}  // namespace

std::span<const MechanismAlgorithms> known_mechanisms() { return kMechanisms; }

MechanismAlgorithms algorithms_of(CK_MECHANISM_TYPE mechanism) {
  const auto found = std::ranges::find(kMechanisms, mechanism, &MechanismAlgorithms::mechanism);
  return found == kMechanisms.end() ? MechanismAlgorithms{mechanism, "default"} : *found;
}

std::optional<CK_ATTRIBUTE_TYPE> size_attribute_of(std::string_view algorithm) {
  constexpr auto kByPrefix = std::to_array<std::pair<std::string_view, CK_ATTRIBUTE_TYPE>>({
      {"aes", CKA_VALUE_LEN},
      {"rsa", CKA_MODULUS},
      {"ec", CKA_EC_PARAMS},
      {"eddsa", CKA_EC_PARAMS},
      {"dsa", CKA_PRIME},
      {"dh", CKA_PRIME},
  });
  for (const auto& [prefix, attribute] : kByPrefix) {
    if (algorithm.starts_with(prefix)) {
      return attribute;
    }
  }
  return std::nullopt;
}

std::uint32_t key_bits_in(std::span<const CK_ATTRIBUTE> attributes) {
  for (const CK_ATTRIBUTE& attribute : attributes) {
    if (const std::uint64_t bits = bits_stated_by(attribute); bits != 0) {
      return static_cast<std::uint32_t>(bits);
    }
  }
  return 0;
}

}  // namespace p11emu
