// The operations of a batch, and how a back end runs them.
#pragma once

#include "provider/interface/layer.h"

namespace p11emu {

// No piece is null with a length, and their lengths have a sum.
using Pieces = std::span<const P11EMU_BUFFER>;

struct BatchedOperation {
  args::Begin begin{};
  Pieces input;
  Pieces output;
  // For encrypt-then-MAC: over `header` and the ciphertext.
  std::optional<args::Begin> mac;
  ByteView header;
  // If so, only its result means anything.
  bool is_malformed = false;

  // A layer refuses an operation by setting this, and those below then pass it over.
  Status result;
  std::size_t output_size = 0;
};

std::size_t total_size(Pieces pieces);

// Gives `back_end` each operation as a C_*Init and one call, on the batch's session.
Status run_as_separate_calls(Layer& back_end, const Invocation& call, const args::Batch& batch);

}  // namespace p11emu
