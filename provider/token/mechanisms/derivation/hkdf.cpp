// RFC 5869.
#include "provider/token/crypto/kdf.h"
#include "provider/token/crypto/secret_key.h"
#include "provider/token/mechanisms/mechanism.h"
#include "provider/token/operations/derivation.h"

namespace p11emu::token {
namespace {

constexpr std::size_t kMaxBlocks = 255;

// It may point into an object, and then lasts until the next lookup.
Result<ByteView> salt_in(const CK_HKDF_PARAMS& given, ObjectAccess& objects) {
  switch (given.ulSaltType) {
    case CKF_HKDF_SALT_NULL:
      return ByteView();
    case CKF_HKDF_SALT_DATA:
      return P11EMU_TRY(bytes_at(given.pSalt, given.ulSaltLen));
    case CKF_HKDF_SALT_KEY: {
      const Object* key = objects.lookup(given.hSaltKey).get();
      P11EMU_TRY(require(key != nullptr, CKR_KEY_HANDLE_INVALID));
      P11EMU_TRY(require(key->object_class() == CKO_SECRET_KEY || key->object_class() == CKO_DATA,
                         CKR_KEY_TYPE_INCONSISTENT));
      return key->attributes().bytes(CKA_VALUE);
    }
    default:
      return Status(CKR_MECHANISM_PARAM_INVALID);
  }
}

// Extracting alone gives the length of the hash, whatever `size` is.
Result<SecretBytes> compute(const Derivation& derivation, std::optional<std::size_t> size) {
  const auto given = P11EMU_TRY(parameter_as<CK_HKDF_PARAMS>(derivation.parameter));
  P11EMU_TRY(valid_parameter(given.bExtract != CK_FALSE || given.bExpand != CK_FALSE));
  const Hash& hash = *P11EMU_TRY(hash_parameter(given.prfHashMechanism));
  ByteView key = derivation.base_value();
  P11EMU_TRY(require(!key.empty(), CKR_KEY_SIZE_RANGE));

  SecretBytes extracted;
  if (given.bExtract != CK_FALSE) {
    extracted = P11EMU_TRY(hkdf_extract(hash, key, P11EMU_TRY(salt_in(given, derivation.objects))));
    key = extracted;
  }
  if (given.bExpand == CK_FALSE) {
    return extracted;
  }
  const ByteView info = P11EMU_TRY(bytes_at(given.pInfo, given.ulInfoLen));
  const std::size_t length = size.value_or(hash.size);
  P11EMU_TRY(require(length <= kMaxBlocks * hash.size, CKR_KEY_SIZE_RANGE));
  return hkdf_expand(hash, key, info, length);
}

Status derive_key(const Derivation& derivation) {
  return derivation.create_key(P11EMU_TRY(compute(derivation, P11EMU_TRY(derivation.key_size()))));
}

Status derive_data(const Derivation& derivation) {
  const auto size = P11EMU_TRY(derivation.key_size());
  SecretBytes value = P11EMU_TRY(compute(derivation, size));
  P11EMU_TRY(require(size.value_or(0) <= value.size(), CKR_TEMPLATE_INCONSISTENT));
  value.resize(size.value_or(value.size()));

  // NSS sends the template of a key. Of that, a data object takes what every object has.
  Blueprint data{.requested = derivation.storage_attributes()};
  data.contributed.set_number(CKA_CLASS, CKO_DATA);
  data.contributed.set_bytes(CKA_VALUE, value);
  return derivation.create(data);
}

}  // namespace

void add_hkdf(Mechanisms& mechanisms) {
  for (const auto& [type, derive] :
       {std::pair{CKM_HKDF_DERIVE, &derive_key}, std::pair{CKM_HKDF_DATA, &derive_data}}) {
    mechanisms.push_back({.type = type,
                          .flags = CKF_DERIVE,
                          .keys = {{CKK_HKDF, CKK_GENERIC_SECRET}, 1, kMaxSecretSize},
                          .derive = derive,
                          .derives_from_data = true});
  }
}

}  // namespace p11emu::token
