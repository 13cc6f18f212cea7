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
  const bool with_public_key =
      (role == Role::kEncrypt || role == Role::kVerify) && !names.with_public_key.empty();
  return {role, Algorithm::find(with_public_key ? names.with_public_key : names.algorithm).value(),
          names.hash.empty() ? std::nullopt : Algorithm::find(names.hash)};
}

Operation with_key_bits(Operation operation, std::uint32_t key_bits) {
  operation.key_bits = key_bits;
  operation.algorithm = operation.algorithm.with_key_bits(key_bits);
  return operation;
}

}  // namespace p11emu
