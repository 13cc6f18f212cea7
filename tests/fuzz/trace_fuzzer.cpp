// Whatever is read of a trace must also be listed, judged and replayed, call for call.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "common/cryptoki/names.h"
#include "emulator/config/profile_reader.h"
#include "emulator/judging/judgement.h"
#include "emulator/replay/replay.h"
#include "emulator/trace/descriptions.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace p11emu;
  static const Scenario kScenario{load_profile("pci-3des"), 64_B, {true, true, true}};
  static const std::array kDevices = {load_profile("yubihsm2"), load_profile("gcp-kms"),
                                      load_profile("yubikey-piv")};
  static const int kFile = memfd_create("trace", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, data, size, 0) != static_cast<ssize_t>(size)) {
    std::abort();
  }
  try {
    const Trace trace("/proc/self/fd/" + std::to_string(kFile));
    std::uint64_t listed = 0;
    std::uint64_t counted = 0;
    trace.for_each_call([&](const TracedThread& thread, const TracedCall& call) {
      ++listed;
      counted += trace.index().processes[thread.process].never_initialised ? 0 : 1;
      describe_subject(call);
    });
    const std::uint64_t judged = judge_trace(trace, kDevices[size % kDevices.size()]).calls;
    std::uint64_t replayed = 0;
    for (const Prediction::FunctionCost& function : replay(trace, kScenario).functions) {
      replayed += function.calls;
    }
    if (listed != trace.index().calls || replayed != listed || judged != counted) {
      std::abort();
    }
  } catch (const BadTrace&) {
    // The answer to a file that is none.
    return 0;
  }
  return 0;
}
