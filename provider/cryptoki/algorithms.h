// What a mechanism computes, in the algorithm names that profiles use.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "provider/cryptoki/pkcs11.h"

namespace p11emu {

struct MechanismAlgorithms {
  CK_MECHANISM_TYPE mechanism;
  std::string_view algorithm;
  // What encrypting, verifying and wrapping run instead, in a public-key mechanism.
  std::string_view with_public_key;
  // What a combined mechanism hashes its input with.
  std::string_view hash;
};

// A mechanism's flags for the uses that run `with_public_key`, and for those that run `algorithm`.
inline constexpr CK_FLAGS kPublicKeyUses = CKF_ENCRYPT | CKF_VERIFY | CKF_VERIFY_RECOVER |
                                           CKF_WRAP | CKF_MESSAGE_ENCRYPT | CKF_MESSAGE_VERIFY;
inline constexpr CK_FLAGS kPrivateKeyUses =
    CKF_DECRYPT | CKF_SIGN | CKF_SIGN_RECOVER | CKF_UNWRAP | CKF_MESSAGE_DECRYPT | CKF_MESSAGE_SIGN;

std::span<const MechanismAlgorithms> known_mechanisms();

// The algorithm of a mechanism that is not known is `default`.
MechanismAlgorithms algorithms_of(CK_MECHANISM_TYPE mechanism);

// The attribute of a key that gives its size, if that matters to the algorithm.
std::optional<CK_ATTRIBUTE_TYPE> size_attribute_of(std::string_view algorithm);

// The key size that these attributes state or imply, or 0.
std::uint32_t key_bits_in(std::span<const CK_ATTRIBUTE> attributes);

}  // namespace p11emu
