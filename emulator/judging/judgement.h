// What a device makes of a trace's calls, whatever they would cost. Both functions read the trace
// once, in memory that does not grow with its calls, and throw what Trace::for_each_call throws.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "emulator/rules/rulebook.h"
#include "emulator/trace/trace.h"

namespace p11emu {

struct Judgement {
  struct Place {
    // Among all of the trace's calls in the order of their starts, from 1.
    std::uint64_t call = 0;
    // An index into TraceIndex::processes.
    std::size_t process = 0;
    std::uint32_t thread = 0;
    Instant start;
  };

  // The calls of one function and mechanism that one rule is about.
  struct Objection {
    Function function{};
    std::optional<std::uint32_t> mechanism;
    // 0 if the rule says that the profile has no facts on such calls.
    std::uint64_t code = 0;
    std::string rule;
    std::string why;
    std::string instead;
    std::string source;
    // The key or template of the first of them, from describe_subject().
    std::string subject;
    Place first;
    std::uint64_t count = 0;
  };

  // A mechanism with one kind of key, or a function that has no mechanism.
  struct Use {
    std::optional<std::uint32_t> mechanism;
    // The first function that was called for it.
    Function function{};
    // From kind_of_object(), of the key that is used or the object that is made. May be empty.
    std::string key;
    std::uint64_t calls = 0;
    std::uint64_t refused = 0;
    std::uint64_t unjudged = 0;
  };

  // All three are in the order of their first calls. Past kMostKinds, further mechanisms and keys
  // are counted under their function alone.
  static constexpr std::size_t kMostKinds = 4096;
  std::vector<Objection> refusals;
  // Calls that the device may refuse for something that the trace lacks, by the first rule in
  // doubt, and those on which the profile has no facts. While there is one, nobody can say that the
  // program runs.
  std::vector<Objection> unjudged;
  std::vector<Use> uses;

  std::uint64_t calls = 0;
  // Calls that the traced device refused and this one would not. The trace lacks what the program
  // would have done next.
  std::uint64_t never_done = 0;
};

struct JudgingOptions {
  // As in Scenario.
  bool key_sizes_are_assumed = false;
  // The processes whose calls are counted; by default, all. The others still act on the token.
  std::function<bool(const TracedProcess&)> counts{};
  // Is given each call that is counted, and each operation of a batch with the batch's TracedCall.
  std::function<void(const TracedThread&, const TracedCall&, const Call&, const rules::Decision&)>
      visit{};
};

// By the profile's rules. Calls after a refusal are judged as they were recorded, and calls with an
// injected error are not judged.
Judgement judge_trace(const Trace& trace, const Profile& profile,
                      const JudgingOptions& options = {});

// For a trace that was recorded under `profile`: the calls that the device did refuse. Only those
// on which the profile has no facts are unjudged.
Judgement recorded_judgement(const Trace& trace, const Profile& profile,
                             const JudgingOptions& options = {});

}  // namespace p11emu
