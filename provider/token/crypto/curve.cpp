#include "provider/token/crypto/curve.h"

#include <openssl/asn1.h>
#include <openssl/objects.h>

#include <array>
#include <string>
#include <string_view>

namespace p11emu::token {
namespace {

struct RawCurveName {
  CK_KEY_TYPE type;
  // An object identifier, or a name from RFC 7748 or RFC 8032.
  std::string_view name;
  Curve curve;
};

constexpr Curve kX25519{NID_X25519, 32};
constexpr Curve kX448{NID_X448, 56};
constexpr Curve kEd25519{NID_ED25519, 32};
constexpr Curve kEd448{NID_ED448, 57};

constexpr auto kRawCurveNames = std::to_array<RawCurveName>({
    {CKK_EC_MONTGOMERY, "1.3.101.110", kX25519},
    {CKK_EC_MONTGOMERY, "curve25519", kX25519},
    {CKK_EC_MONTGOMERY, "1.3.101.111", kX448},
    {CKK_EC_MONTGOMERY, "curve448", kX448},
    {CKK_EC_EDWARDS, "1.3.101.112", kEd25519},
    {CKK_EC_EDWARDS, "edwards25519", kEd25519},
    {CKK_EC_EDWARDS, "1.3.101.113", kEd448},
    {CKK_EC_EDWARDS, "edwards448", kEd448},
    // OpenPGP's identifiers.
    {CKK_EC_MONTGOMERY, "1.3.6.1.4.1.3029.1.5.1", kX25519},
    {CKK_EC_EDWARDS, "1.3.6.1.4.1.11591.15.1", kEd25519},
    // NSS asks for X25519 in this way.
    {CKK_EC, "1.3.6.1.4.1.11591.15.1", kX25519},
});

using Asn1Value = Owned<ASN1_TYPE, ASN1_TYPE_free>;

// Null unless all of `der` is one value.
Asn1Value parse(ByteView der) {
  const std::uint8_t* next = der.data();
  Asn1Value value(der.empty() ? nullptr
                              : d2i_ASN1_TYPE(nullptr, &next, static_cast<long>(der.size())));
  if (!check(value && next == der.data() + der.size()).ok()) {
    return nullptr;
  }
  return value;
}

ByteView contents(const ASN1_TYPE& string) {
  return {ASN1_STRING_get0_data(string.value.asn1_string),
          static_cast<std::size_t>(ASN1_STRING_length(string.value.asn1_string))};
}

std::string name_in(const ASN1_TYPE& parameters) {
  if (parameters.type == V_ASN1_PRINTABLESTRING) {
    const ByteView name = contents(parameters);
    return {name.begin(), name.end()};
  }
  std::array<char, 64> dotted{};
  if (parameters.type == V_ASN1_OBJECT) {
    OBJ_obj2txt(dotted.data(), dotted.size(), parameters.value.object, /*no_name=*/1);
  }
  return dotted.data();
}

Result<SecretBytes> bare_point(ByteView encoded, bool already_bare, CK_RV invalid) {
  if (already_bare) {
    return SecretBytes(encoded.begin(), encoded.end());
  }
  const Asn1Value wrapped = parse(encoded);
  P11EMU_TRY(require(wrapped && wrapped->type == V_ASN1_OCTET_STRING, invalid));
  const ByteView point = contents(*wrapped);
  return SecretBytes(point.begin(), point.end());
}

}  // namespace

Result<Curve> Curve::from(CK_KEY_TYPE type, ByteView parameters) {
  const Asn1Value value = parse(parameters);
  // Explicit parameters are a representation that the token lacks, whatever their curve.
  P11EMU_TRY(
      require(value && (value->type == V_ASN1_OBJECT || value->type == V_ASN1_PRINTABLESTRING),
              CKR_DOMAIN_PARAMS_INVALID));
  const std::string name = name_in(*value);
  for (const RawCurveName& known : kRawCurveNames) {
    if (known.type == type && known.name == name) {
      return known.curve;
    }
  }
  P11EMU_TRY(require(type == CKK_EC && value->type == V_ASN1_OBJECT, CKR_CURVE_NOT_SUPPORTED));
  return Curve{OBJ_obj2nid(value->value.object)};
}

Result<EcKey> Curve::empty_key() const {
  EcKey key(EC_KEY_new_by_curve_name(nid));
  // libcrypto takes a key on this curve to be for the SM2 algorithms alone.
  P11EMU_TRY(check(key != nullptr && nid != NID_sm2, CKR_CURVE_NOT_SUPPORTED));
  return key;
}

std::size_t field_size(const EC_GROUP& group) { return (EC_GROUP_get_degree(&group) + 7) / 8; }

Result<EcPoint> decode_point(const EC_GROUP& group, ByteView encoded, CK_RV invalid) {
  const std::size_t coordinate = field_size(group);
  const bool already_bare =
      encoded.size() == 1 + coordinate || encoded.size() == 1 + 2 * coordinate;
  const SecretBytes bytes = P11EMU_TRY(bare_point(encoded, already_bare, invalid));
  EcPoint point(allocated(EC_POINT_new(&group)));
  // This also checks that the point is on the curve.
  P11EMU_TRY(
      check(EC_POINT_oct2point(&group, point.get(), bytes.data(), bytes.size(), nullptr), invalid));
  P11EMU_TRY(require(EC_POINT_is_at_infinity(&group, point.get()) == 0, invalid));
  return point;
}

Result<Pkey> decode_raw_point(const Curve& curve, ByteView encoded, CK_RV invalid) {
  const auto bytes = P11EMU_TRY(bare_point(encoded, encoded.size() == curve.raw_size, invalid));
  P11EMU_TRY(require(bytes.size() == curve.raw_size, invalid));
  return Pkey(allocated(EVP_PKEY_new_raw_public_key_ex(nullptr, OBJ_nid2sn(curve.nid), nullptr,
                                                       bytes.data(), bytes.size())));
}

}  // namespace p11emu::token
