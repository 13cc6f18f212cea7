// Chooses the sizes at which to time an operation on a device of unknown speed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "clients/measure/sampler.h"

namespace p11emu::clients {

// A whole number of blocks for every cipher, as all larger sizes are.
inline constexpr ByteCount kSmallestSize = 16_B;
inline constexpr ByteCount kLargestSize = 16_B * 1024 * 1024;

struct Rung {
  ByteCount size;
  Sampler::Id id;
};

struct Ladder {
  std::vector<Rung> rungs;
  // Why the module refused the next size, if it did.
  std::optional<std::string> refusal;
};

// Adds a variant for each of a rising series of powers of two. It ends where the cost of the bytes
// dwarfs the fixed cost, or where the next size might take too much of `budget`. `expected` is
// a guess at the smallest size's time. A ModuleError at that size is passed on.
Ladder climb_sizes(Sampler& sampler, const Budget& budget,
                   const std::function<Variant(ByteCount)>& variant_for, Duration expected);

}  // namespace p11emu::clients
