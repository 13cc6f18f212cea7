// Sequences of calls to the bare token.
#include "tests/fuzz/support/calls.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const p11emu::test::Target kTarget;
  p11emu::test::Calls(kTarget, {data, size}).use_everything();
  return 0;
}
