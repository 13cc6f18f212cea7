// Sequences of calls through coalescing and a device that uses most of the model.
#include "tests/fuzz/support/calls.h"

namespace {

constexpr std::string_view kProfile = R"(
  driver = { call = "1us", request = "20us", max_request = "48B", init = "request" }
  bus = { bandwidth = "132MB/s", fifo_depth = "16B", width = "4B" }
  device = { setup = "60us", jitter = 0.05, queue_depth = 2, max_sessions = 8 }
  calls.C_FindObjects = "2ms"
  [algorithms]
  default.throughput = "12MB/s"
  sha1 = { engine = "host", correction = { 16 = "5us", 256 = "-4us" } }
  rsa-private.per_op = { 1024 = "4ms", 2048 = "25ms" }
  md5.supported = false
)";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const p11emu::test::Target kTarget(kProfile, "32B");
  p11emu::test::Calls(kTarget, {data, size}).use_everything();
  return 0;
}
