// What a trace says about a call and about a process. Neither has room for a payload.
#pragma once

#include <array>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/rules/rule.h"
#include "emulator/trace/time_spent.h"
#include "emulator/trace/traced_object.h"

namespace p11emu {

// Some of the operations that a session can have active, one bit each. Traces store these.
using OperationSet = std::uint16_t;
namespace operations {
inline constexpr OperationSet kEncrypt = 1 << 0;
inline constexpr OperationSet kDecrypt = 1 << 1;
inline constexpr OperationSet kDigest = 1 << 2;
inline constexpr OperationSet kSign = 1 << 3;
inline constexpr OperationSet kVerify = 1 << 4;
inline constexpr OperationSet kSignRecover = 1 << 5;
inline constexpr OperationSet kVerifyRecover = 1 << 6;
inline constexpr OperationSet kMessageEncrypt = 1 << 7;
inline constexpr OperationSet kMessageDecrypt = 1 << 8;
inline constexpr OperationSet kMessageSign = 1 << 9;
inline constexpr OperationSet kMessageVerify = 1 << 10;
inline constexpr OperationSet kSearch = 1 << 11;
}  // namespace operations

// The rule by which a device refused a call. A reader's texts last until it reads the thread's next
// call.
struct RuleText {
  std::string_view name;
  std::string_view why;
  std::string_view instead;
  std::string_view source;

  [[nodiscard]] bool empty() const { return name.empty(); }
  bool operator==(const RuleText&) const = default;
};

inline RuleText text_of(const rules::Rule& rule) {
  return {rule.name, rule.why, rule.instead, rule.provenance.source};
}

// A shorter pause between calls is not looked into.
inline constexpr Duration kShortestTracedWait = std::chrono::microseconds(50);

// The `detail` of a step that had no buffer for its output, and failed.
inline constexpr std::uint64_t kFailedSizeQuery = 1;

struct TracedCall {
  // For C_OpenSession, its session is the one that was opened.
  Call call;
  // The operations of a kBatch call.
  std::vector<Call> batch;
  Instant start;
  Duration duration{};
  // The standard's return value; 0 is success.
  std::uint64_t result = 0;

  // The operations that the call begins or works on, and those that it leaves over.
  OperationSet uses = 0;
  OperationSet ends = 0;
  // Of the session that is opened, or of those that are all closed.
  std::uint64_t slot = 0;
  // The object that is destroyed, or the original whose lifetime a copy takes.
  std::uint64_t object = 0;
  // Handles of new objects, but for those that were asked to be token objects.
  std::array<std::uint64_t, 2> made{};
  // A login's type of user, C_OpenSession's flags, a search's number from Numbering, or
  // kFailedSizeQuery.
  std::uint64_t detail = 0;

  // These three are set under a profile with a device.
  TimeSpent spent;
  // How long the host worked past the call's deadline.
  Duration late{};
  bool overrun = false;

  // Empty unless the device refused the call.
  RuleText rule;

  // These three are there only if the process `has_waits`.

  // The part of the pause before it that the thread spent asleep.
  Duration waited{};
  // How often it fell asleep in that pause or, for its first call, in its life so far.
  std::uint32_t sleeps = 0;
  // How long it was ready to run in that pause or life, while others had the processors.
  Duration stalled{};

  // The rest is there only if the process `has_evidence`.

  // Whether a fault gave the result.
  bool injected = false;
  // Whether its arguments were too bad to read, or it only cancels operations.
  bool is_abort = false;
  // The key that the call or its operation uses, or the object that it reads, changes, copies or
  // destroys.
  TracedObject key{};
  // The key that C_WrapKey wraps or C_DigestKey digests, or that of a dual call's second half.
  std::optional<TracedObject> second_key{};
  // Of a call that names a mechanism.
  std::optional<TracedParameter> parameter{};
  // Of what the call makes, changes, searches for or asks for. A pair's public half is first.
  std::vector<TracedTemplate> templates{};
  // What a search returned, or all that the call made, in the order of their templates.
  std::vector<std::uint64_t> handles{};
  // With the first call that makes or changes an object, and the first one after a login.
  std::optional<Inventory> inventory{};

  // Whether it has anything that takes records of its own, besides a batch.
  [[nodiscard]] bool has_details() const {
    return second_key || !templates.empty() || !handles.empty() || inventory;
  }
  // Makes it as new, but keeps its memory.
  void clear() {
    call = {};
    start = {};
    duration = late = waited = stalled = {};
    sleeps = 0;
    result = slot = object = detail = 0;
    uses = ends = 0;
    made = {};
    spent = {};
    overrun = injected = is_abort = false;
    rule = {};
    if (key.handle != 0) {
      key = {};
    }
    second_key.reset();
    parameter.reset();
    batch.clear();
    templates.clear();
    handles.clear();
    inventory.reset();
  }
  // Whether it is the call that completes an operation.
  [[nodiscard]] bool completes_operation() const {
    return call.outcome == Outcome::kDone &&
           (call.kind == CallKind::kSingle || call.kind == CallKind::kFinal ||
            call.kind == CallKind::kBatch);
  }
  [[nodiscard]] Instant end() const { return start + duration; }
  bool operator==(const TracedCall&) const = default;
};

// One use of the module, from C_Initialize on.
struct TracedProcess {
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;
  bool has_device = false;
  std::string name;
  std::string profile;
  // Times can be compared only between processes for which this is the same.
  std::string boot;
  // Tells processes with one id apart. 0 in format 1.
  std::uint64_t started = 0;
  // Whether its calls returned without waiting for the device.
  bool delay_off = false;
  // Whether its calls have keys, templates and the like. Format 1 and spy logs do not.
  bool has_evidence = false;
  // A forked child that made calls without C_Initialize. None of them reached a device.
  bool never_initialised = false;
  bool wraps_module = false;
  // Empty if it wraps a module, or has no evidence.
  std::string token_dir{};
  // Whether its calls tell waiting from the program's own work. Format 1 and spy logs do not.
  bool has_waits = false;
  // How many it could keep busy. 0 if the trace does not say; its calls are then never `stalled`.
  double cores = 0;
};

}  // namespace p11emu
