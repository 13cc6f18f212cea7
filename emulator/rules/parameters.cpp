#include "emulator/rules/parameters.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/cryptoki/bytes.h"
#include "common/cryptoki/mechanisms.h"

namespace p11emu::rules {
namespace {

enum class Layout : std::uint8_t { kOther, kOaep, kPss, kEcdh, kGcm };

Layout layout_of(CK_MECHANISM_TYPE mechanism) {
  switch (mechanism) {
    case CKM_RSA_PKCS_OAEP:
      return Layout::kOaep;
    case CKM_RSA_PKCS_PSS:
    case CKM_SHA1_RSA_PKCS_PSS:
    case CKM_SHA224_RSA_PKCS_PSS:
    case CKM_SHA256_RSA_PKCS_PSS:
    case CKM_SHA384_RSA_PKCS_PSS:
    case CKM_SHA512_RSA_PKCS_PSS:
    case CKM_SHA3_224_RSA_PKCS_PSS:
    case CKM_SHA3_256_RSA_PKCS_PSS:
    case CKM_SHA3_384_RSA_PKCS_PSS:
    case CKM_SHA3_512_RSA_PKCS_PSS:
      return Layout::kPss;
    case CKM_ECDH1_DERIVE:
    case CKM_ECDH1_COFACTOR_DERIVE:
      return Layout::kEcdh;
    case CKM_AES_GCM:
      return Layout::kGcm;
    default:
      return Layout::kOther;
  }
}

template <class Struct>
std::optional<Struct> copy_of(ByteView parameter) {
  if (parameter.size() != sizeof(Struct)) {
    return std::nullopt;
  }
  Struct copy{};
  std::memcpy(&copy, parameter.data(), sizeof copy);
  return copy;
}

// A null pointer has no bytes, whatever length comes with it.
Fact bytes_at(const void* data, CK_ULONG size) {
  return Fact::of_bytes({static_cast<const std::uint8_t*>(data), data == nullptr ? 0 : size});
}

Algorithm hash_of_mgf(CK_RSA_PKCS_MGF_TYPE mgf) {
  // By their numbers in the standard, which start at 1.
  constexpr auto kMgfHashes =
      std::to_array<Algorithm>({"default", "sha1", "sha256", "sha384", "sha512", "sha224",
                                "sha3-224", "sha3-256", "sha3-384", "sha3-512"});
  return kMgfHashes[mgf < kMgfHashes.size() ? mgf : 0];
}

std::size_t field_of(Topic topic) {
  using enum Topic;
  return topic == kHash || topic == kHashBytes || topic == kKdf || topic == kIv ? 0
         : topic == kMgf || topic == kSharedData || topic == kIvBits            ? 1
         : topic == kTagBits                                                    ? 3
                                                                                : 2;
}

}  // namespace

bool parameter_has(CK_MECHANISM_TYPE mechanism, Topic topic) {
  using enum Topic;
  const bool is_of_hash = topic == kHash || topic == kHashBytes || topic == kMgf;
  switch (layout_of(mechanism)) {
    case Layout::kOaep:
      return is_of_hash || topic == kLabel;
    case Layout::kPss:
      return is_of_hash || topic == kSaltBytes;
    case Layout::kEcdh:
      return topic == kKdf || topic == kSharedData || topic == kPublicData;
    case Layout::kGcm:
      return topic == kIv || topic == kIvBits || topic == kAad || topic == kTagBits;
    default:
      return false;
  }
}

std::optional<ParameterFields> fields_of(CK_MECHANISM_TYPE mechanism, ByteView parameter) {
  constexpr Fact kNone = Fact::absent();
  const Layout layout = layout_of(mechanism);
  if (layout == Layout::kOther) {
    return std::nullopt;
  }
  if (layout == Layout::kGcm) {
    if (const auto gcm = gcm_parameter(parameter)) {
      return ParameterFields{bytes_at(gcm->pIv, gcm->ulIvLen), Fact::of(gcm->ulIvBits),
                             bytes_at(gcm->pAAD, gcm->ulAADLen), Fact::of(gcm->ulTagBits)};
    }
  } else if (layout == Layout::kOaep) {
    if (const auto oaep = copy_of<CK_RSA_PKCS_OAEP_PARAMS>(parameter)) {
      return ParameterFields{Fact::of(oaep->hashAlg), Fact::of(oaep->mgf),
                             bytes_at(oaep->pSourceData, oaep->ulSourceDataLen), kNone};
    }
  } else if (layout == Layout::kPss) {
    if (const auto pss = copy_of<CK_RSA_PKCS_PSS_PARAMS>(parameter)) {
      return ParameterFields{Fact::of(pss->hashAlg), Fact::of(pss->mgf), Fact::of(pss->sLen),
                             kNone};
    }
  } else if (const auto ecdh = copy_of<CK_ECDH1_DERIVE_PARAMS>(parameter)) {
    return ParameterFields{Fact::of(ecdh->kdf), bytes_at(ecdh->pSharedData, ecdh->ulSharedDataLen),
                           bytes_at(ecdh->pPublicData, ecdh->ulPublicDataLen), kNone};
  }
  return ParameterFields{kNone, kNone, kNone, kNone};
}

Fact parameter_fact(CK_MECHANISM_TYPE mechanism, const ParameterFields& fields, Topic topic) {
  const Fact field = parameter_has(mechanism, topic) ? fields[field_of(topic)] : Fact::absent();
  if (field.is_number() && topic == Topic::kMgf) {
    return Fact::of(hash_of_mgf(field.number).index());
  }
  if (field.is_number() && (topic == Topic::kHash || topic == Topic::kHashBytes)) {
    const Algorithm hash = algorithms_of(field.number).algorithm;
    return Fact::of(topic == Topic::kHash ? hash.index() : hash.digest_size().count());
  }
  return field;
}

std::optional<CK_GCM_PARAMS> gcm_parameter(ByteView parameter) {
  if (const auto old = copy_of<CK_NSS_GCM_PARAMS>(parameter)) {
    return CK_GCM_PARAMS{old->pIv,  old->ulIvLen,  old->ulIvLen * 8,
                         old->pAAD, old->ulAADLen, old->ulTagBits};
  }
  return copy_of<CK_GCM_PARAMS>(parameter);
}

WrapParameter::WrapParameter(CK_MECHANISM_TYPE mechanism, ByteView given,
                             std::optional<ByteView> associated)
    : given_(given) {
  if (mechanism != CKM_AES_GCM) {
    return;
  }
  if (const auto message = copy_of<CK_GCM_MESSAGE_PARAMS>(given); message && associated) {
    converted_ = {message->pIv,         message->ulIvLen,
                  message->ulIvLen * 8, const_cast<CK_BYTE*>(associated->data()),
                  associated->size(),   message->ulTagBits};
  } else if (const auto wrap = copy_of<GcmWrapParameters>(given)) {
    converted_ = {wrap->iv,         wrap->iv_length,         wrap->iv_length * 8,
                  wrap->associated, wrap->associated_length, wrap->tag_bits};
  }
}

ByteView WrapParameter::bytes() const { return converted_ ? memory_of(*converted_) : given_; }

}  // namespace p11emu::rules
