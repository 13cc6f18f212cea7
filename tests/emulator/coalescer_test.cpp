#include "emulator/coalescer.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace p11emu {
namespace {

RC_GTEST_PROP(Coalescer, SendsEveryByteOnceAndOnlyInFullBuffers,
              (const std::vector<std::uint8_t>& sizes)) {
  const ByteCount capacity(*rc::gen::inRange(1, 300));
  Coalescer coalescer(capacity);
  ByteCount held;
  ByteCount total;
  for (const std::uint8_t size : sizes) {
    const auto [fill, pass, hold] = coalescer.update(ByteCount(size));
    RC_ASSERT((fill + pass + hold).count() == size);
    RC_ASSERT(fill.empty() || held + fill == capacity);
    held = fill.empty() ? held : 0_B;
    RC_ASSERT(pass.empty() || (held.empty() && hold.empty() && pass >= capacity));
    held = held + hold;
    total = total + ByteCount(size);
    RC_ASSERT(held < capacity);
    RC_ASSERT(coalescer.nothing_sent() == (total < capacity));
  }
  RC_ASSERT(coalescer.flush() == held);
}

}  // namespace
}  // namespace p11emu
