#include "provider/layers/operation_names.h"

#include "provider/cryptoki/algorithms.h"

namespace p11emu {

Role role_of(OperationKind kind) {
  using enum Role;
  constexpr PerKind<Role> kRoles = {{kEncrypt, kDecrypt, kDigest, kSign, kVerify, kSign, kVerify,
                                     kEncrypt, kDecrypt, kSign, kVerify}};
  return kRoles[kind];
}

Operation operation_of(CK_MECHANISM_TYPE mechanism, Role role) {
  const MechanismAlgorithms names = algorithms_of(mechanism);
  return operation_named(role, names.algorithm, names.with_public_key, names.hash);
}

}  // namespace p11emu
