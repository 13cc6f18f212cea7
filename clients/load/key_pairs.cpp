#include "clients/load/key_pairs.h"

#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/objects.h>

#include <algorithm>
#include <array>
#include <memory>

#include "clients/cli/command.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {
namespace {

using Bytes = std::vector<CK_BYTE>;
using Attributes = KeyPairSource::Attributes;
using HostKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

constexpr std::uint64_t kFewestRsaBits = 512;
constexpr std::uint64_t kMostRsaBits = 8192;
constexpr std::array<std::uint64_t, 5> kCurveBits = {192, 224, 256, 384, 521};

constexpr auto kRsaNumbers = std::to_array<std::pair<CK_ATTRIBUTE_TYPE, const char*>>({
    {CKA_MODULUS, OSSL_PKEY_PARAM_RSA_N},
    {CKA_PUBLIC_EXPONENT, OSSL_PKEY_PARAM_RSA_E},
    {CKA_PRIVATE_EXPONENT, OSSL_PKEY_PARAM_RSA_D},
    {CKA_PRIME_1, OSSL_PKEY_PARAM_RSA_FACTOR1},
    {CKA_PRIME_2, OSSL_PKEY_PARAM_RSA_FACTOR2},
    {CKA_EXPONENT_1, OSSL_PKEY_PARAM_RSA_EXPONENT1},
    {CKA_EXPONENT_2, OSSL_PKEY_PARAM_RSA_EXPONENT2},
    {CKA_COEFFICIENT, OSSL_PKEY_PARAM_RSA_COEFFICIENT1},
});

void require_of_host(bool succeeded) {
  if (!succeeded) {
    throw std::runtime_error("the host's libcrypto cannot make a key of that type and size");
  }
}

template <class Value>
Bytes bytes_of(Value value) {
  const auto* first = reinterpret_cast<const CK_BYTE*>(&value);
  return {first, first + sizeof value};
}

template <class Value>
Bytes der_of(const Value* value, int (*encode)(const Value*, unsigned char**)) {
  Bytes der(std::max(0, encode(value, nullptr)));
  unsigned char* end = der.data();
  require_of_host(!der.empty() && encode(value, &end) > 0);
  return der;
}

std::string curve_name(std::uint64_t bits) { return fmt::format("P-{}", bits); }

Bytes curve_parameters(std::uint64_t bits) {
  return der_of(OBJ_nid2obj(EC_curve_nist2nid(curve_name(bits).c_str())), i2d_ASN1_OBJECT);
}

Bytes number_of(const HostKey& key, const char* name) {
  BIGNUM* number = nullptr;
  require_of_host(key && EVP_PKEY_get_bn_param(key.get(), name, &number) == 1);
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> owner(number, BN_free);
  Bytes bytes(BN_num_bytes(number));
  BN_bn2bin(number, bytes.data());
  return bytes;
}

Bytes point_of(const HostKey& key) {
  unsigned char* point = nullptr;
  const std::size_t size = EVP_PKEY_get1_encoded_public_key(key.get(), &point);
  const std::unique_ptr<ASN1_STRING, decltype(&ASN1_STRING_free)> octets(ASN1_OCTET_STRING_new(),
                                                                         ASN1_STRING_free);
  require_of_host(octets && size > 0);
  ASN1_STRING_set0(octets.get(), point, static_cast<int>(size));
  return der_of(octets.get(), i2d_ASN1_OCTET_STRING);
}

// Not private, so that it can be made without a login.
Attributes half_of_pair(CK_KEY_TYPE type, CK_OBJECT_CLASS half, Attributes values) {
  values.insert({{CKA_CLASS, bytes_of(half)},
                 {CKA_KEY_TYPE, bytes_of(type)},
                 {CKA_TOKEN, {CK_FALSE}},
                 {CKA_PRIVATE, {CK_FALSE}},
                 {half == CKO_PRIVATE_KEY ? CKA_SIGN : CKA_VERIFY, {CK_TRUE}}});
  return values;
}

std::vector<CK_ATTRIBUTE> pointing_into(Attributes& attributes) {
  std::vector<CK_ATTRIBUTE> pointers;
  for (auto& [type, value] : attributes) {
    pointers.push_back({type, value.data(), value.size()});
  }
  return pointers;
}

CK_OBJECT_HANDLE create(const Session& session, Attributes attributes) {
  auto pointers = pointing_into(attributes);
  CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
  P11EMU_CALL(session, C_CreateObject, session.handle(), pointers.data(), pointers.size(), &key);
  return key;
}

// Empty if the token does not tell.
Bytes read(const Session& session, CK_OBJECT_HANDLE key, CK_ATTRIBUTE_TYPE type) {
  Bytes value(4096);
  CK_ATTRIBUTE wanted{type, value.data(), value.size()};
  const CK_RV result = session->C_GetAttributeValue(session.handle(), key, &wanted, 1);
  value.resize(result == CKR_OK ? wanted.ulValueLen : 0);
  return value;
}

std::optional<std::uint64_t> bits_of(const Session& session, CK_OBJECT_HANDLE key,
                                     CK_KEY_TYPE type) {
  if (type == CKK_RSA) {
    const Bytes modulus = read(session, key, CKA_MODULUS);
    return modulus.empty() ? std::nullopt : std::optional(8 * modulus.size());
  }
  const auto* bits =
      std::ranges::find(kCurveBits, read(session, key, CKA_EC_PARAMS), curve_parameters);
  return bits == kCurveBits.end() ? std::nullopt : std::optional(*bits);
}

// The halves of a pair share their CKA_ID, or failing that their label.
CK_OBJECT_HANDLE public_half_of(const Session& session, CK_OBJECT_HANDLE key, CK_KEY_TYPE type) {
  const Bytes id = read(session, key, CKA_ID);
  Attributes match = {
      {CKA_CLASS, bytes_of<CK_OBJECT_CLASS>(CKO_PUBLIC_KEY)},
      {CKA_KEY_TYPE, bytes_of(type)},
      {id.empty() ? CKA_LABEL : CKA_ID, id.empty() ? read(session, key, CKA_LABEL) : id}};
  auto pointers = pointing_into(match);
  const auto found = session.find(pointers, 2);
  return found.size() == 1 ? found[0] : CK_INVALID_HANDLE;
}

}  // namespace

std::optional<KeyPair> find_key_pair(const Session& session, const KeyUri& uri) {
  std::vector<CK_ATTRIBUTE> match = uri.attributes();
  CK_OBJECT_CLASS private_key = CKO_PRIVATE_KEY;
  if (std::ranges::count(match, CKA_CLASS, &CK_ATTRIBUTE::type) == 0) {
    match.push_back({CKA_CLASS, &private_key, sizeof private_key});
  }
  const auto found = session.find(match, 2);
  if (found.empty() || session.number(found[0], CKA_CLASS) != private_key) {
    return std::nullopt;
  }
  if (found.size() > 1) {
    throw std::runtime_error("several keys match --key: add id= or object= to the URI");
  }
  const auto type = session.number(found[0], CKA_KEY_TYPE);
  if (type != CKK_RSA && type != CKK_EC) {
    throw std::runtime_error("--key names a private key that is neither for RSA nor for ECDSA");
  }
  return KeyPair{*type, bits_of(session, found[0], *type), found[0],
                 public_half_of(session, found[0], *type)};
}

KeyPairSource::KeyPairSource(CK_KEY_TYPE type, std::uint64_t bits) : type_(type), bits_(bits) {
  if (type == CKK_RSA) {
    if (bits < kFewestRsaBits || bits > kMostRsaBits) {
      throw UsageError(fmt::format("expected an RSA key of {} to {} bits, found {}", kFewestRsaBits,
                                   kMostRsaBits, bits));
    }
    const HostKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{bits}), EVP_PKEY_free);
    for (const auto& [attribute, name] : kRsaNumbers) {
      private_values_[attribute] = number_of(key, name);
    }
    public_values_ = {*private_values_.find(CKA_MODULUS),
                      *private_values_.find(CKA_PUBLIC_EXPONENT)};
    return;
  }
  if (std::ranges::count(kCurveBits, bits) == 0) {
    throw UsageError(
        fmt::format("expected a curve of 192, 224, 256, 384 or 521 bits, found {}", bits));
  }
  const HostKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve_name(bits).c_str()),
                    EVP_PKEY_free);
  private_values_ = {{CKA_EC_PARAMS, curve_parameters(bits)},
                     {CKA_VALUE, number_of(key, OSSL_PKEY_PARAM_PRIV_KEY)}};
  public_values_ = {{CKA_EC_PARAMS, curve_parameters(bits)}, {CKA_EC_POINT, point_of(key)}};
}

KeyPair KeyPairSource::put_on(const Session& session) const {
  KeyPair pair{};
  return refusal_of([&] { pair = import(session); }) ? generate(session) : pair;
}

KeyPair KeyPairSource::import(const Session& session) const {
  return {type_, bits_, create(session, half_of_pair(type_, CKO_PRIVATE_KEY, private_values_)),
          create(session, half_of_pair(type_, CKO_PUBLIC_KEY, public_values_))};
}

KeyPair KeyPairSource::generate(const Session& session) const {
  const bool is_rsa = type_ == CKK_RSA;
  Attributes public_half =
      half_of_pair(type_, CKO_PUBLIC_KEY,
                   is_rsa ? Attributes{{CKA_MODULUS_BITS, bytes_of<CK_ULONG>(bits_)},
                                       *public_values_.find(CKA_PUBLIC_EXPONENT)}
                          : Attributes{*public_values_.find(CKA_EC_PARAMS)});
  Attributes private_half = half_of_pair(type_, CKO_PRIVATE_KEY, {});
  // A device that forbids importing is likely to insist on its own protection too.
  private_half.erase(CKA_PRIVATE);
  auto public_template = pointing_into(public_half);
  auto private_template = pointing_into(private_half);
  CK_MECHANISM generator{is_rsa ? CKM_RSA_PKCS_KEY_PAIR_GEN : CKM_EC_KEY_PAIR_GEN};
  KeyPair pair{type_, bits_};
  P11EMU_CALL(session, C_GenerateKeyPair, session.handle(), &generator, public_template.data(),
              public_template.size(), private_template.data(), private_template.size(),
              &pair.public_key, &pair.private_key);
  return pair;
}

}  // namespace p11emu::clients
