#include "provider/token/mechanisms/base/nonce.h"

#include <algorithm>
#include <bit>

#include "provider/token/crypto/libcrypto.h"
#include "provider/token/mechanisms/parameter.h"

namespace p11emu::token {
namespace {

// With fewer, random nonces would soon repeat.
constexpr std::size_t kFewestRandomBits = 64;

void xor_counter(ByteSpan bytes, std::uint64_t counter) {
  for (auto byte = bytes.rbegin(); counter != 0; ++byte, counter >>= CHAR_BIT) {
    *byte ^= static_cast<std::uint8_t>(counter);
  }
}

}  // namespace

Status generate_nonce(ByteSpan nonce, std::size_t fixed_bits, CK_GENERATOR_FUNCTION generator,
                      std::uint64_t counter) {
  P11EMU_TRY(valid_parameter(fixed_bits < nonce.size() * CHAR_BIT));
  const std::size_t free_bits = nonce.size() * CHAR_BIT - fixed_bits;
  // The first of these bytes may begin with fixed bits.
  const ByteSpan free = nonce.subspan(fixed_bits / CHAR_BIT);
  const int free_mask = 0xff >> fixed_bits % CHAR_BIT;
  const int fixed_part = free[0] & ~free_mask;

  if (generator == CKG_GENERATE || generator == CKG_GENERATE_RANDOM) {
    P11EMU_TRY(valid_parameter(fixed_bits == 0 || free_bits >= kFewestRandomBits));
    P11EMU_TRY(fill_random(free));
  } else {
    P11EMU_TRY(valid_parameter(
        (generator == CKG_GENERATE_COUNTER || generator == CKG_GENERATE_COUNTER_XOR) &&
        static_cast<std::size_t>(std::bit_width(counter)) <= free_bits));
    if (generator == CKG_GENERATE_COUNTER) {
      std::ranges::fill(free, 0);
    }
    xor_counter(free, counter);
  }
  free[0] = static_cast<std::uint8_t>(fixed_part | (free[0] & free_mask));
  return CKR_OK;
}

}  // namespace p11emu::token
