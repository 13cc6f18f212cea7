#include "provider/token/crypto/numbers.h"

#include "provider/token/crypto/asymmetric_key.h"

namespace p11emu::token {
namespace {

// Twice the largest RSA modulus, which leaves room for leading zeros.
constexpr std::size_t kMaxNumberSize = 4096;

}  // namespace

BigNumber to_number(ByteView bytes) {
  // libcrypto wipes its copies of a secure number.
  BigNumber number(allocated(BN_secure_new()));
  allocated(BN_bin2bn(bytes.data(), static_cast<int>(bytes.size()), number.get()));
  return number;
}

Result<BigNumber> read_number(const AttributeSet& attributes, CK_ATTRIBUTE_TYPE type) {
  P11EMU_TRY(require(attributes.has(type), CKR_TEMPLATE_INCOMPLETE));
  const ByteView bytes = attributes.bytes(type);
  P11EMU_TRY(require(bytes.size() <= kMaxNumberSize, CKR_ATTRIBUTE_VALUE_INVALID));
  BigNumber number = to_number(bytes);
  P11EMU_TRY(require(BN_is_zero(number.get()) == 0, CKR_ATTRIBUTE_VALUE_INVALID));
  return number;
}

void write_number(AttributeSet& attributes, CK_ATTRIBUTE_TYPE type, const BIGNUM& number) {
  SecretBytes bytes(BN_num_bytes(&number));
  BN_bn2bin(&number, bytes.data());
  attributes.set_bytes(type, bytes);
}

Result<int> requested_bits(const AttributeSet& requested, CK_ATTRIBUTE_TYPE type, BitRange range) {
  const auto bits = requested.number(type);
  P11EMU_TRY(require(bits.has_value(), CKR_TEMPLATE_INCOMPLETE));
  P11EMU_TRY(require(range.contains(*bits), CKR_ATTRIBUTE_VALUE_INVALID));
  return static_cast<int>(*bits);
}

Status store_fields(const EVP_PKEY& key, std::span<const KeyField> fields,
                    AttributeSet& attributes) {
  for (const KeyField& field : fields) {
    BIGNUM* found = nullptr;
    P11EMU_TRY(check(EVP_PKEY_get_bn_param(&key, field.parameter, &found)));
    const BigNumber number(found);
    write_number(attributes, field.attribute, *number);
  }
  return CKR_OK;
}

Status KeyBuilder::add(const AttributeSet& attributes, std::span<const KeyField> fields) {
  for (const KeyField& field : fields) {
    P11EMU_TRY(add(field.parameter, P11EMU_TRY(read_number(attributes, field.attribute))));
  }
  return CKR_OK;
}

Status KeyBuilder::add(const char* parameter, BigNumber number) {
  numbers_.push_back(std::move(number));
  return check(OSSL_PARAM_BLD_push_BN(builder_.get(), parameter, numbers_.back().get()));
}

Result<Pkey> KeyBuilder::build(const char* algorithm, int selection) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(
      allocated(OSSL_PARAM_BLD_to_param(builder_.get())));
  const PkeyContext context = context_for(algorithm);
  P11EMU_TRY(check(EVP_PKEY_fromdata_init(context.get())));
  EVP_PKEY* key = nullptr;
  P11EMU_TRY(check(EVP_PKEY_fromdata(context.get(), &key, selection, parameters.get()),
                   CKR_ATTRIBUTE_VALUE_INVALID));
  return Pkey(key);
}

}  // namespace p11emu::token
