#include "common/keys/key_attributes.h"

#include <openssl/x509.h>

#include <algorithm>
#include <string>

#include "common/cryptoki/bytes.h"
#include "common/keys/post_quantum.h"

namespace p11emu {
namespace {

using Octets = std::vector<std::uint8_t>;

constexpr auto kKeyTypes = std::to_array<std::pair<int, CK_KEY_TYPE>>({
    {EVP_PKEY_RSA, CKK_RSA},
    {EVP_PKEY_RSA_PSS, CKK_RSA},
    {EVP_PKEY_DSA, CKK_DSA},
    {EVP_PKEY_DH, CKK_DH},
    {EVP_PKEY_EC, CKK_EC},
    {EVP_PKEY_ED25519, CKK_EC_EDWARDS},
    {EVP_PKEY_ED448, CKK_EC_EDWARDS},
    {EVP_PKEY_X25519, CKK_EC_MONTGOMERY},
    {EVP_PKEY_X448, CKK_EC_MONTGOMERY},
});

bool is_on_curve(CK_KEY_TYPE type) {
  return type == CKK_EC || type == CKK_EC_EDWARDS || type == CKK_EC_MONTGOMERY;
}

// The others are strings of bytes.
bool has_numeric_value(CK_KEY_TYPE type) {
  return type == CKK_RSA || type == CKK_DSA || type == CKK_DH;
}

// Big-endian, and at least `size` bytes long. Empty if the key lacks it.
Octets number_octets(const EVP_PKEY& key, const char* parameter, int size = 0) {
  const BigNumber number = key_number(key, parameter);
  if (!number) {
    return {};
  }
  size = std::max(size, BN_num_bytes(number.get()));
  Octets bytes(size);
  BN_bn2binpad(number.get(), bytes.data(), size);
  return bytes;
}

Octets string_octets(const EVP_PKEY& key, const char* parameter) {
  std::size_t size = 0;
  EVP_PKEY_get_octet_string_param(&key, parameter, nullptr, 0, &size);
  Octets bytes(size);
  EVP_PKEY_get_octet_string_param(&key, parameter, bytes.data(), size, &size);
  return bytes;
}

Octets uncompressed_point(const EVP_PKEY& key) {
  std::uint8_t* point = nullptr;
  // It does not change the key.
  const std::size_t size = EVP_PKEY_get1_encoded_public_key(const_cast<EVP_PKEY*>(&key), &point);
  Octets bytes(point, point + size);
  OPENSSL_free(point);
  return bytes;
}

bool hand_over(CK_ATTRIBUTE_TYPE attribute, Octets value, const AttributeSink& sink) {
  sink(attribute, value);
  OPENSSL_cleanse(value.data(), value.size());
  return !value.empty();
}

bool write_fields(const EVP_PKEY& key, std::span<const KeyField> fields,
                  const AttributeSink& sink) {
  return std::ranges::all_of(fields, [&](const KeyField& field) {
    return hand_over(field.attribute, number_octets(key, field.parameter), sink);
  });
}

// Null if the curve has no name.
ASN1_OBJECT* curve_identifier(const EVP_PKEY& key) {
  int curve = EVP_PKEY_get_base_id(&key);
  if (curve == EVP_PKEY_EC) {
    std::array<char, 80> name{};
    EVP_PKEY_get_group_name(&key, name.data(), name.size(), nullptr);
    curve = OBJ_sn2nid(name.data());
  }
  return curve == NID_undef ? nullptr : OBJ_nid2obj(curve);
}

bool write_rsa_key(const EVP_PKEY& key, KeyHalf half, const AttributeSink& sink) {
  if (half == KeyHalf::kPublic) {
    return write_fields(key, {&kModulus, 1}, sink);
  }
  // PKCS#11 has no place for a third prime; the exponent alone is enough.
  return write_fields(key, std::array{kModulus, kPrivateExponent}, sink) &&
         (key_number(key, OSSL_PKEY_PARAM_RSA_FACTOR3) || write_fields(key, kRsaFactors, sink));
}

// A key that came in its expanded form has none.
void write_seed(const EVP_PKEY& key, const AttributeSink& sink) {
  if (Octets seed = string_octets(key, kSeedParameter); !seed.empty()) {
    hand_over(CKA_SEED, std::move(seed), sink);
  }
}

Octets private_value_of(const EVP_PKEY& key, CK_KEY_TYPE type) {
  if (type == CKK_EC) {
    return number_octets(key, OSSL_PKEY_PARAM_PRIV_KEY, (EVP_PKEY_get_bits(&key) + 7) / 8);
  }
  return has_numeric_value(type) ? number_octets(key, OSSL_PKEY_PARAM_PRIV_KEY)
                                 : string_octets(key, OSSL_PKEY_PARAM_PRIV_KEY);
}

// PKCS#1's RSAPublicKey.
Octets rsa_public_key(const EVP_PKEY& key) {
  Octets numbers;
  for (const KeyField& field : {kModulus, kPublicExponent}) {
    const Owned<ASN1_INTEGER, ASN1_INTEGER_free> number(
        allocated(BN_to_ASN1_INTEGER(key_number(key, field.parameter).get(), nullptr)));
    const Octets integer = der_of(i2d_ASN1_INTEGER, number.get());
    numbers.insert(numbers.end(), integer.begin(), integer.end());
  }
  const auto size = static_cast<int>(numbers.size());
  Octets der(ASN1_object_size(/*constructed=*/1, size, V_ASN1_SEQUENCE));
  std::uint8_t* next = der.data();
  ASN1_put_object(&next, /*constructed=*/1, size, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
  std::ranges::copy(numbers, next);
  return der;
}

Octets key_info(int algorithm, int parameter_type, ASN1_OBJECT* parameter, ByteView value) {
  const Owned<X509_PUBKEY, X509_PUBKEY_free> info(allocated(X509_PUBKEY_new()));
  auto* copy = static_cast<std::uint8_t*>(allocated(OPENSSL_memdup(value.data(), value.size())));
  allocated(X509_PUBKEY_set0_param(info.get(), OBJ_nid2obj(algorithm), parameter_type, parameter,
                                   copy, static_cast<int>(value.size())));
  return der_of(i2d_X509_PUBKEY, info.get());
}

}  // namespace

std::optional<CK_KEY_TYPE> key_type_of(const EVP_PKEY& key) {
  if (const ParameterSet* set = parameter_set_of(key)) {
    return set->key_type;
  }
  const auto* found =
      std::ranges::find(kKeyTypes, EVP_PKEY_get_base_id(&key), &std::pair<int, CK_KEY_TYPE>::first);
  return found == kKeyTypes.end() ? std::nullopt : std::optional(found->second);
}

bool write_domain(const EVP_PKEY& key, const AttributeSink& sink) {
  if (const ParameterSet* set = parameter_set_of(key)) {
    sink(CKA_PARAMETER_SET, memory_of(set->number));
    return true;
  }
  const auto type = key_type_of(key);
  if (type == CKK_RSA) {
    return write_fields(key, {&kPublicExponent, 1}, sink);
  }
  if (type == CKK_DSA) {
    return write_fields(key, kDsaDomain, sink);
  }
  if (type == CKK_DH) {
    return write_fields(key, kDhDomain, sink);
  }
  const ASN1_OBJECT* curve = type ? curve_identifier(key) : nullptr;
  return curve != nullptr && hand_over(CKA_EC_PARAMS, der_of(i2d_ASN1_OBJECT, curve), sink);
}

bool write_key(const EVP_PKEY& key, KeyHalf half, const AttributeSink& sink) {
  const auto type = key_type_of(key);
  if (!type || !write_domain(key, sink)) {
    return false;
  }
  if (type == CKK_RSA) {
    return write_rsa_key(key, half, sink);
  }
  if (half == KeyHalf::kPrivate) {
    if (type == CKK_ML_KEM || type == CKK_ML_DSA) {
      write_seed(key, sink);
    }
    return hand_over(CKA_VALUE, private_value_of(key, *type), sink);
  }
  // The standard has an Edwards point bare too, but GnuTLS 3.7 cannot read that.
  const bool wrapped = type == CKK_EC || type == CKK_EC_EDWARDS;
  const Octets value = public_value_of(key);
  return hand_over(is_on_curve(*type) ? CKA_EC_POINT : CKA_VALUE,
                   wrapped ? octet_string(value) : value, sink);
}

BigNumber key_number(const EVP_PKEY& key, const char* parameter) {
  BIGNUM* number = nullptr;
  EVP_PKEY_get_bn_param(&key, parameter, &number);
  return BigNumber(number);
}

Octets public_value_of(const EVP_PKEY& key) {
  const auto type = key_type_of(key);
  if (type == CKK_EC) {
    return uncompressed_point(key);
  }
  if (type && !has_numeric_value(*type)) {
    return string_octets(key, OSSL_PKEY_PARAM_PUB_KEY);
  }
  return number_octets(key, type == CKK_RSA ? kModulus.parameter : OSSL_PKEY_PARAM_PUB_KEY);
}

// The usual keys are put together here: i2d_PUBKEY takes longer to find an encoder than a fast
// device takes to generate a key.
Octets public_key_info(const EVP_PKEY& key) {
  const auto type = key_type_of(key);
  if (type == CKK_RSA) {
    return key_info(NID_rsaEncryption, V_ASN1_NULL, nullptr, rsa_public_key(key));
  }
  if (const ParameterSet* set = parameter_set_of(key)) {
    return key_info(OBJ_ln2nid(std::string(set->name).c_str()), V_ASN1_UNDEF, nullptr,
                    public_value_of(key));
  }
  ASN1_OBJECT* curve = type && is_on_curve(*type) ? curve_identifier(key) : nullptr;
  if (curve == nullptr) {
    return der_of(i2d_PUBKEY, &key);
  }
  return type == CKK_EC
             ? key_info(NID_X9_62_id_ecPublicKey, V_ASN1_OBJECT, curve, public_value_of(key))
             : key_info(OBJ_obj2nid(curve), V_ASN1_UNDEF, nullptr, public_value_of(key));
}

Octets octet_string(ByteView bytes) {
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> string(allocated(ASN1_OCTET_STRING_new()));
  allocated(ASN1_OCTET_STRING_set(string.get(), bytes.data(), static_cast<int>(bytes.size())));
  return der_of(i2d_ASN1_OCTET_STRING, string.get());
}

}  // namespace p11emu
