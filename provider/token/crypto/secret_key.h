#pragma once

#include <optional>
#include <span>

#include "provider/token/objects/attribute_set.h"

namespace p11emu::token {

inline constexpr std::size_t kMaxSecretSize = 65536;

// What the value of one type of secret key looks like.
struct SecretKeyType {
  CK_KEY_TYPE type;
  std::size_t min_size = 1;
  std::size_t max_size = kMaxSecretSize;
  std::size_t size_step = 1;
  // Its check value is then an encrypted block, and otherwise a hash.
  bool is_block_cipher = false;
  bool has_parity = false;

  [[nodiscard]] bool takes(std::size_t size) const {
    return size >= min_size && size <= max_size && size % size_step == 0;
  }
  // By CKA_VALUE_LEN, or else by the type. Empty if neither tells.
  [[nodiscard]] Result<std::optional<std::size_t>> size_in(const AttributeSet& requested) const;
  [[nodiscard]] Result<std::size_t> required_size_in(const AttributeSet& requested) const;
  // The class, the key type and the value, with its parity bits set.
  [[nodiscard]] AttributeSet attributes_for(ByteView value) const;
};

std::span<const SecretKeyType> secret_key_types();

// CKR_TEMPLATE_INCONSISTENT if it is not the type of a secret key.
Result<const SecretKeyType*> secret_key_type(CK_KEY_TYPE type);

}  // namespace p11emu::token
