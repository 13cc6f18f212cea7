#include <sys/uio.h>
#include <unistd.h>

#include <bit>

#include "provider/token/crypto/hash.h"
#include "provider/token/crypto/secret_key.h"
#include "provider/token/mechanisms/mechanism.h"

namespace p11emu::token {
namespace {

// The older structure, which NSS passes, has the same size but a pointer to the length. No address
// is as low as a valid length. The kernel reads it, so that a wild length is an error and no crash.
Result<CK_ULONG> password_size_in(const CK_PKCS5_PBKD2_PARAMS2& given) {
  CK_ULONG size = given.ulPasswordLen;
  if (size > kMaxSecretSize) {
    const iovec from{std::bit_cast<void*>(size), sizeof size};
    const iovec to{&size, sizeof size};
    P11EMU_TRY(valid_parameter(process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof size));
  }
  P11EMU_TRY(valid_parameter(size <= kMaxSecretSize));
  return size;
}

Result<AttributeSet> generate(const Generation& generation) {
  const auto given = P11EMU_TRY(parameter_as<CK_PKCS5_PBKD2_PARAMS2>(generation.parameter));
  const CK_ULONG password_size = P11EMU_TRY(password_size_in(given));
  P11EMU_TRY(valid_parameter(given.saltSource == CKZ_SALT_SPECIFIED && given.iterations > 0 &&
                             given.iterations <= INT_MAX && given.ulPrfDataLen == 0));
  const Hash* hash = P11EMU_TRY(hash_parameter(given.prf, &Hash::password_function));
  const ByteView password = P11EMU_TRY(bytes_at(given.pPassword, password_size));
  const ByteView salt = P11EMU_TRY(bytes_at(given.pSaltSourceData, given.ulSaltSourceDataLen));

  const SecretKeyType* type = P11EMU_TRY(secret_key_type(generation.key_type));
  SecretBytes value(P11EMU_TRY(type->required_size_in(generation.requested)));
  P11EMU_TRY(check(PKCS5_PBKDF2_HMAC(
      reinterpret_cast<const char*>(password.data()), static_cast<int>(password.size()),
      salt.data(), static_cast<int>(salt.size()), static_cast<int>(given.iterations),
      hash->algorithm(), static_cast<int>(value.size()), value.data())));
  return type->attributes_for(value);
}

}  // namespace

void add_pbkdf2(Mechanisms& mechanisms) {
  KeyTypes keys{{}, 1, kMaxSecretSize};
  for (const SecretKeyType& type : secret_key_types()) {
    keys.types.push_back(type.type);
  }
  mechanisms.push_back(
      {.type = CKM_PKCS5_PBKD2, .flags = CKF_GENERATE, .keys = keys, .generate = generate});
}

}  // namespace p11emu::token
