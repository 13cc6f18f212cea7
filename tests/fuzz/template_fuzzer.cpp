// An object from a damaged template, and whatever can then be done with it.
#include "tests/fuzz/support/calls.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const p11emu::test::Target kTarget;
  p11emu::test::Calls calls(kTarget, {data, size});
  calls.create_object();
  calls.use_objects();
  return 0;
}
