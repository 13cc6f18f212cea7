// Which attribute of a key permits which use of it.
#pragma once

#include <array>

#include "common/cryptoki/pkcs11.h"

namespace p11emu {

struct UsePermission {
  CK_ATTRIBUTE_TYPE attribute;
  // As in CK_MECHANISM_INFO.
  CK_FLAGS uses;
};

inline constexpr auto kUsePermissions = std::to_array<UsePermission>({
    {CKA_ENCRYPT, CKF_ENCRYPT | CKF_MESSAGE_ENCRYPT},
    {CKA_DECRYPT, CKF_DECRYPT | CKF_MESSAGE_DECRYPT},
    {CKA_SIGN, CKF_SIGN | CKF_MESSAGE_SIGN},
    {CKA_VERIFY, CKF_VERIFY | CKF_MESSAGE_VERIFY},
    {CKA_SIGN_RECOVER, CKF_SIGN_RECOVER},
    {CKA_VERIFY_RECOVER, CKF_VERIFY_RECOVER},
    {CKA_WRAP, CKF_WRAP},
    {CKA_UNWRAP, CKF_UNWRAP},
    {CKA_DERIVE, CKF_DERIVE},
    {CKA_ENCAPSULATE, CKF_ENCAPSULATE},
    {CKA_DECAPSULATE, CKF_DECAPSULATE},
});

}  // namespace p11emu
