// Big integers, between attributes and libcrypto's keys.
#pragma once

#include <openssl/param_build.h>

#include <span>
#include <vector>

#include "provider/token/crypto/libcrypto.h"
#include "provider/token/objects/attribute_set.h"

namespace p11emu::token {

// `bytes` is big-endian and shorter than INT_MAX.
BigNumber to_number(ByteView bytes);
Result<BigNumber> read_number(const AttributeSet& attributes, CK_ATTRIBUTE_TYPE type);
void write_number(AttributeSet& attributes, CK_ATTRIBUTE_TYPE type, const BIGNUM& number);

// How many bits a number may have.
struct BitRange {
  CK_ULONG min;
  CK_ULONG max;

  [[nodiscard]] constexpr bool contains(CK_ULONG bits) const { return bits >= min && bits <= max; }
};

// The attribute in which a template asks for a size.
Result<int> requested_bits(const AttributeSet& requested, CK_ATTRIBUTE_TYPE type, BitRange range);

// One number of a key, under its two names.
struct KeyField {
  CK_ATTRIBUTE_TYPE attribute;
  const char* parameter;
};

Status store_fields(const EVP_PKEY& key, std::span<const KeyField> fields,
                    AttributeSet& attributes);

class KeyBuilder {
 public:
  Status add(const AttributeSet& attributes, std::span<const KeyField> fields);
  Status add(const char* parameter, BigNumber number);
  // `selection` is EVP_PKEY_KEYPAIR or one of its like.
  Result<Pkey> build(const char* algorithm, int selection);

 private:
  Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder_{allocated(OSSL_PARAM_BLD_new())};
  // The builder only points to them.
  std::vector<BigNumber> numbers_;
};

}  // namespace p11emu::token
