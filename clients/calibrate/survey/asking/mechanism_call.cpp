#include "clients/calibrate/survey/asking/mechanism_call.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "clients/measure/steps/step.h"
#include "common/cryptoki/attributes.h"
#include "common/cryptoki/mechanisms.h"
#include "common/cryptoki/names.h"
#include "emulator/rules/parameters.h"

namespace p11emu::clients::survey {
namespace {

CK_RSA_PKCS_MGF_TYPE mgf_of(CK_MECHANISM_TYPE hash) {
  // By their numbers in the standard, which start at 1.
  constexpr auto kHashes =
      std::to_array<CK_MECHANISM_TYPE>({CKM_SHA_1, CKM_SHA256, CKM_SHA384, CKM_SHA512, CKM_SHA224,
                                        CKM_SHA3_224, CKM_SHA3_256, CKM_SHA3_384, CKM_SHA3_512});
  return std::ranges::find(kHashes, hash) - kHashes.begin() + 1;
}

CK_BYTE* start_of(Bytes& bytes) { return bytes.empty() ? nullptr : bytes.data(); }

}  // namespace

ParameterForm parameter_form(CK_MECHANISM_TYPE mechanism) {
  using enum ParameterForm;
  using rules::Topic;
  for (const auto& [topic, form] : {std::pair(Topic::kLabel, kOaep),
                                    {Topic::kSaltBytes, kPss},
                                    {Topic::kKdf, kEcdh},
                                    {Topic::kTagBits, kGcm}}) {
    if (rules::parameter_has(mechanism, topic)) {
      return form;
    }
  }
  const Algorithm algorithm = algorithms_of(mechanism).algorithm;
  if (mechanism >= CKM_VENDOR_DEFINED || algorithm == "default" || algorithm == "tls-prf" ||
      algorithm == "pbkdf2" || algorithm == "parameter-gen" || mechanism == CKM_HKDF_DATA ||
      mechanism == CKM_CONCATENATE_BASE_AND_KEY || mechanism == CKM_PUB_KEY_FROM_PRIV_KEY ||
      (algorithm == "secret-keygen" && !key_type_generated_by(mechanism))) {
    return kUnknown;
  }
  constexpr auto kByEnding = std::to_array<std::pair<std::string_view, ParameterForm>>({
      {"_CBC", kIv},
      {"_CBC_PAD", kIv},
      {"_CTS", kIv},
      {"_XTS", kIv},
      {"_OFB", kIv},
      {"_CFB1", kIv},
      {"_CFB8", kIv},
      {"_CFB128", kIv},
      {"_CTR", kCounter},
      {"_GMAC", kGmac},
      {"_CHACHA20", kChaCha},
      {"_CCM", kCcm},
      {"_CHACHA20_POLY1305", kChaChaPoly},
      {"_GENERAL", kMacLength},
      {"_DH_PKCS_DERIVE", kDh},
      {"_ECB_ENCRYPT_DATA", kData},
      {"_CBC_ENCRYPT_DATA", kIvAndDataToEncrypt},
      {"_HKDF_DERIVE", kHkdf},
      {"_BASE_AND_DATA", kData},
      {"_DATA_AND_BASE", kData},
      {"_EXTRACT_KEY_FROM_KEY", kFirstBit},
      {"_COUNTER_KDF", kSp800108},
      {"_FEEDBACK_KDF", kSp800108},
      {"_PIPELINE_KDF", kSp800108},
      {"_RSA_AES_KEY_WRAP", kRsaAes},
      {"_ECDH_AES_KEY_WRAP", kEcdhAes},
      {"_COF_AES_KEY_WRAP", kEcdhAes},
      {"_X_AES_KEY_WRAP", kEcdhAes},
  });
  const std::string name = mechanism_name(mechanism);
  for (const auto& [ending, form] : kByEnding) {
    if (name.ends_with(ending)) {
      return form;
    }
  }
  return kNone;
}

std::optional<CK_KEY_TYPE> key_type_for(CK_MECHANISM_TYPE mechanism) {
  if (const auto generated = key_type_generated_by(mechanism)) {
    return generated;
  }
  if (mechanism == CKM_ECDH_X_AES_KEY_WRAP) {
    return CKK_EC_MONTGOMERY;
  }
  const Algorithm algorithm = algorithms_of(mechanism).algorithm;
  return algorithm.family() == Family::kDigest ? std::nullopt
                                               : std::optional(clients::key_type_for(algorithm));
}

CK_MECHANISM_TYPE digest_mechanism(Algorithm hash) {
  return std::ranges::find(known_mechanisms(), hash, &MechanismAlgorithms::algorithm)->mechanism;
}

BuiltMechanism::BuiltMechanism(const Move& move)
    : iv_(move.parameter.iv_bytes, move.parameter.iv_is_zero ? 0 : 7),
      peer_(move.parameter.peer),
      parameter_(parameter_for(move)),
      mechanism_{move.mechanism, start_of(parameter_), parameter_.size()} {
  if (move.parameter_bytes) {
    parameter_.resize(*move.parameter_bytes, 7);
    mechanism_ = {move.mechanism, start_of(parameter_), parameter_.size()};
  }
  if (move.damage == Damage::kCut && !parameter_.empty()) {
    --mechanism_.ulParameterLen;
  }
}

// The input is the iteration variable alone.
Bytes BuiltMechanism::sp800_108_parameter(CK_MECHANISM_TYPE mechanism) {
  if (mechanism == CKM_SP800_108_COUNTER_KDF) {
    extra_ = bytes_of(CK_SP800_108_COUNTER_FORMAT{CK_FALSE, 32});
  }
  inner_ =
      bytes_of(CK_PRF_DATA_PARAM{CK_SP800_108_ITERATION_VARIABLE, start_of(extra_), extra_.size()});
  auto* field = reinterpret_cast<CK_PRF_DATA_PARAM*>(inner_.data());
  return mechanism == CKM_SP800_108_FEEDBACK_KDF
             ? bytes_of(CK_SP800_108_FEEDBACK_KDF_PARAMS{CKM_SHA256_HMAC, 1, field})
             : bytes_of(CK_SP800_108_KDF_PARAMS{CKM_SHA256_HMAC, 1, field});
}

Bytes BuiltMechanism::parameter_for(const Move& move) {
  using enum ParameterForm;
  const Parameter& given = move.parameter;
  const ParameterForm form = parameter_form(move.mechanism);
  const bool has_short_blocks = !algorithms_of(move.mechanism).algorithm.is_a("aes");
  // Some modules take an OAEP label only if it ends in a zero byte.
  extra_.resize(form == kOaep   ? given.label_bytes
                : form == kEcdh ? given.shared_bytes
                                : given.aad_bytes);
  switch (form) {
    case kIv:
      return Bytes(has_short_blocks ? 8 : 16, 7);
    case kCounter:
      return bytes_of(CK_AES_CTR_PARAMS{128, {7}});
    case kGcm:
    case kGmac:
      return bytes_of(CK_GCM_PARAMS{start_of(iv_), iv_.size(),
                                    given.has_iv_bits ? iv_.size() * 8 : 0, start_of(extra_),
                                    extra_.size(), given.tag_bits});
    case kCcm:
      return bytes_of(CK_CCM_PARAMS{move.bytes, iv_.data(), iv_.size(), nullptr, 0, 16});
    case kChaChaPoly:
      return bytes_of(CK_SALSA20_CHACHA20_POLY1305_PARAMS{iv_.data(), iv_.size(), nullptr, 0});
    case kMacLength:
    case kFirstBit:
      return bytes_of(CK_ULONG{8});
    case kOaep:
      return bytes_of(CK_RSA_PKCS_OAEP_PARAMS{given.hash, mgf_of(given.mask_hash),
                                              CKZ_DATA_SPECIFIED, start_of(extra_), extra_.size()});
    case kPss:
      return bytes_of(
          CK_RSA_PKCS_PSS_PARAMS{given.hash, mgf_of(given.mask_hash), given.salt_bytes});
    case kEcdh:
      return bytes_of(CK_ECDH1_DERIVE_PARAMS{given.kdf, extra_.size(), start_of(extra_),
                                             peer_.size(), start_of(peer_)});
    case kDh:
      return peer_;
    case kData:
      extra_.resize(32);
      return bytes_of(CK_KEY_DERIVATION_STRING_DATA{extra_.data(), extra_.size()});
    case kIvAndDataToEncrypt:
      extra_.resize(32);
      return has_short_blocks
                 ? bytes_of(CK_DES_CBC_ENCRYPT_DATA_PARAMS{{7}, extra_.data(), extra_.size()})
                 : bytes_of(CK_AES_CBC_ENCRYPT_DATA_PARAMS{{7}, extra_.data(), extra_.size()});
    case kHkdf:
      return bytes_of(CK_HKDF_PARAMS{CK_TRUE, CK_TRUE, CKM_SHA256, CKF_HKDF_SALT_NULL});
    case kChaCha:
      extra_.resize(16);
      return bytes_of(CK_CHACHA20_PARAMS{extra_.data(), 32, &extra_[4], 96});
    case kSp800108:
      return sp800_108_parameter(move.mechanism);
    case kRsaAes:
      inner_ = bytes_of(
          CK_RSA_PKCS_OAEP_PARAMS{given.hash, mgf_of(given.mask_hash), CKZ_DATA_SPECIFIED});
      return bytes_of(CK_RSA_AES_KEY_WRAP_PARAMS{
          256, reinterpret_cast<CK_RSA_PKCS_OAEP_PARAMS*>(inner_.data())});
    case kEcdhAes:
      return bytes_of(CK_ECDH_AES_KEY_WRAP_PARAMS{128, CKD_SHA256_KDF});
    default:
      return {};
  }
}

}  // namespace p11emu::clients::survey
