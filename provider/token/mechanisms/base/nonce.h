#pragma once

#include "provider/interface/status.h"

namespace p11emu::token {

// Changes all but the first `fixed_bits` of `nonce`. `counter` is how many came before it.
Status generate_nonce(ByteSpan nonce, std::size_t fixed_bits, CK_GENERATOR_FUNCTION generator,
                      std::uint64_t counter);

}  // namespace p11emu::token
