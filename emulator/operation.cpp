#include "emulator/operation.h"

#include <array>

#include "common/cryptoki/mechanisms.h"

namespace p11emu {

Operation operation_of(CK_MECHANISM_TYPE mechanism, Role role) {
  const MechanismAlgorithms algorithms = algorithms_of(mechanism);
  const bool is_public = role == Role::kEncrypt || role == Role::kVerify;
  return {
      role,
      is_public ? algorithms.with_public_key.value_or(algorithms.algorithm) : algorithms.algorithm,
      algorithms.hash};
}

Function function_of(CallKind kind, Role role) {
  using enum Function;
  // By Role.
  constexpr std::array kInit = {C_SubmitBatch, C_EncryptInit, C_DecryptInit,
                                C_DigestInit,  C_SignInit,    C_VerifyInit};
  constexpr std::array kSingle = {C_SubmitBatch, C_Encrypt, C_Decrypt, C_Digest, C_Sign, C_Verify};
  constexpr std::array kUpdate = {C_SubmitBatch,  C_EncryptUpdate, C_DecryptUpdate,
                                  C_DigestUpdate, C_SignUpdate,    C_VerifyUpdate};
  const auto& by_role = kind == CallKind::kInit     ? kInit
                        : kind == CallKind::kUpdate ? kUpdate
                                                    : kSingle;
  return by_role.at(static_cast<std::size_t>(role));
}

Operation with_key_bits(Operation operation, std::uint32_t key_bits) {
  operation.key_bits = key_bits;
  operation.algorithm = operation.algorithm.with_key_bits(key_bits);
  return operation;
}

Operation sized_for(Operation operation, const rules::ObjectFacts& key) {
  if (key.parameter_set) {
    operation.algorithm = operation.algorithm.with_parameter_set(*key.parameter_set);
  }
  return with_key_bits(operation, static_cast<std::uint32_t>(key.bits.value_or(0)));
}

}  // namespace p11emu
