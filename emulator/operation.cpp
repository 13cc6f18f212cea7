#include "emulator/operation.h"

namespace p11emu {

Operation operation_named(Role role, std::string_view algorithm, std::string_view with_public_key,
                          std::string_view hash) {
  const bool is_public =
      (role == Role::kEncrypt || role == Role::kVerify) && !with_public_key.empty();
  return {role, Algorithm::find(is_public ? with_public_key : algorithm).value(),
          hash.empty() ? std::nullopt : Algorithm::find(hash)};
}

Operation with_key_bits(Operation operation, std::uint32_t key_bits) {
  operation.key_bits = key_bits;
  operation.algorithm = operation.algorithm.with_key_bits(key_bits);
  return operation;
}

}  // namespace p11emu
