// The numbers are from kmsp11/kmsp11.h in GoogleCloudPlatform/kms-integrations.
#include "clients/module/keys/cloud_kms.h"

#include <array>

#include "common/cryptoki/names.h"

namespace p11emu::clients::cloud_kms {
namespace {

constexpr CK_ATTRIBUTE_TYPE kAlgorithmAttribute = 0x8001E101;
constexpr CK_MECHANISM_TYPE kAesGcm = 0x8001E101;

bool is_model_of(const Token& token) { return read_padded(token.info.model) == "Cloud KMS Token"; }

}  // namespace

std::optional<Attributes::value_type> algorithm_attribute(const Token& token, const KeyKind& kind) {
  const std::map<std::pair<CK_MECHANISM_TYPE, std::uint32_t>, CK_ULONG> algorithms = {
      {{CKM_RSA_PKCS, 2048}, 5},    {{CKM_RSA_PKCS, 3072}, 6},    {{CKM_RSA_PKCS, 4096}, 7},
      {{CKM_ECDSA, 256}, 12},       {{CKM_ECDSA, 384}, 13},       {{CKM_SHA256_HMAC, 512}, 32},
      {{CKM_SHA_1_HMAC, 512}, 33},  {{CKM_SHA384_HMAC, 512}, 34}, {{CKM_SHA512_HMAC, 512}, 35},
      {{CKM_SHA224_HMAC, 512}, 36}, {{CKM_AES_GCM, 128}, 41},     {{CKM_AES_GCM, 256}, 19},
      {{CKM_AES_CBC, 128}, 42},     {{CKM_AES_CBC, 256}, 43},     {{CKM_AES_CTR, 128}, 44},
      {{CKM_AES_CTR, 256}, 45}};
  const auto found = algorithms.find({kind.mechanism, kind.bits});
  if (!is_model_of(token) || found == algorithms.end()) {
    return std::nullopt;
  }
  return Attributes::value_type(kAlgorithmAttribute, bytes_of(found->second));
}

CK_MECHANISM_TYPE mechanism_for(const Token& token, CK_MECHANISM_TYPE standard) {
  return standard == CKM_AES_GCM && is_model_of(token) ? kAesGcm : standard;
}

std::optional<Bytes> input_to_sign(const Token& token, const KeyKind& kind) {
  if (!is_model_of(token) || !kind.is_pair() || kind.use != KeyUse::kSigning) {
    return std::nullopt;
  }
  if (kind.type == CKK_EC) {
    return Bytes(kind.bits / 8, 1);
  }
  // The DigestInfo of a SHA-256 hash (RFC 8017, section 9.2), whose 32 bytes are zero.
  constexpr std::array<CK_BYTE, 19 + 32> kInfo = {0x30, 0x31, 0x30, 0x0d, 0x06, 0x09, 0x60,
                                                  0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02,
                                                  0x01, 0x05, 0x00, 0x04, 0x20};
  return Bytes(kInfo.begin(), kInfo.end());
}

}  // namespace p11emu::clients::cloud_kms
