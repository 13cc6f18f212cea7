// Tells from timings alone how a device runs C_DigestEncryptUpdate. Each call is split into a
// fixed cost and a cost for its bytes. A dual call with two fixed costs makes two passes.
// Otherwise, let D and E be what the bytes of the digest and of the cipher cost, and T the most
// that moving them one way can cost. Engines in series cost at least D + E - T, and engines in
// parallel at most max(E, D + T). The verdict is the one that the dual call is nearer to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clients/measure/statistics/summary.h"

namespace p11emu::clients {

enum class DualVerdict { kTwoPass, kSerial, kParallel, kUnsupported, kUnclear };

std::string_view verdict_name(DualVerdict verdict);

// One call at two sizes.
struct TwoSizes {
  ByteCount small_size;
  Summary small;
  ByteCount large_size;
  Summary large;
};

// The three calls at a size that is too small for the driver to split into several requests.
struct Unsplit {
  ByteCount size;
  Summary digest;
  Summary encrypt;
  Summary dual;
};

struct DualTimings {
  // A call that does no work: what the driver charges for any call.
  Summary idle;
  // These three have the same sizes.
  TwoSizes digest;
  TwoSizes encrypt;
  TwoSizes dual;
  // C_GenerateRandom moves bytes too, so moving them costs no more than it does.
  std::optional<TwoSizes> random;
  std::optional<Unsplit> unsplit;
};

// Each further request of a long call costs a trip, so the call's time says how many there can be
// at most. This gives a size that needs only one; empty if only the small size is sure to.
std::optional<ByteCount> unsplit_size(const DualTimings& timings);

struct DualJudgement {
  DualVerdict verdict;
  std::string finding;
};

DualJudgement judge_dual(const DualTimings& timings);

}  // namespace p11emu::clients
