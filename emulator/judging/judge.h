#pragma once

#include <map>
#include <vector>

#include "emulator/judging/consequences.h"
#include "emulator/judging/open_sessions.h"
#include "emulator/judging/recorded_making.h"
#include "emulator/judging/recorded_sessions.h"

namespace p11emu {

// Decides a trace's calls by a device's rules, and follows what those ask about earlier calls.
class Judge {
 public:
  struct Options {
    // As in Scenario.
    bool key_sizes_are_assumed = false;
    // Whether calls come in the order of their starts, and take no time. If not, only a lone
    // thread's are in order, and nothing is known of the device's load.
    bool is_untimed = false;
    // Set if all of the trace was recorded on this device, whatever its profile was called.
    bool is_own_trace = false;
  };

  // Keeps references to `profile`, `index` and `sessions`.
  Judge(const Profile& profile, const TraceIndex& index, const OpenSessions& sessions,
        const Options& options);

  // Give these three each call, whether or not it reaches the device: as it starts, once it is
  // over, and after a thread's last.
  void enter(std::size_t process, const TracedCall& traced);
  void leave(std::size_t process, const TracedCall& traced);
  void end_thread(std::size_t process);

  // Gives a call with a vendor's mechanism that number, and the algorithm that it stands for.
  void resolve_alias(std::size_t process, Call& call);

  // `call` reaches the device for `traced`, which may be a batch or be coalesced. For a call that
  // would fail because of what a rule did earlier, it gives that rule with the token's code.
  rules::Decision decide(std::size_t process, const Call& call, const TracedCall& traced);

  // Whether the call is a step that the device would never see, having refused its operation.
  bool follows_refusal(std::size_t process, const Call& call);
  [[nodiscard]] bool was_recorded_here(std::size_t process) const {
    return processes_[process].was_recorded_here;
  }
  [[nodiscard]] const rules::Rulebook& rulebook() const { return rulebook_; }

 private:
  using Session = RecordedSessions::Session;

  struct Process {
    RecordedSessions sessions;
    std::size_t threads = 0;
    bool is_judged = true;
    bool has_evidence = false;
    bool was_recorded_here = false;
    bool has_started = false;
  };

  // One call, and what has been found out about it.
  struct Case {
    std::size_t process;
    const Call& call;
    const TracedCall& traced;
    Session& session;
    Circumstances circumstances{};
    Viewer viewer{};
    // Null if it cannot be followed.
    TokenModel* token = nullptr;
    HeldObject* key = nullptr;
    Consequence consequence{};
  };

  [[nodiscard]] Viewer viewer_of(std::size_t process, const Session& session, Instant now) const;
  void note_circumstances(Case& of);
  void look_up_keys(Case& of, TracedObject& key_on_device) const;
  rules::Decision decide_function(Function function) const;
  rules::Decision decide_batched(const Call& call, const Circumstances& circumstances) const;
  rules::Decision decide_making(Case& of);
  void add_consequence(const Case& of, rules::Decision& decision);

  rules::Rulebook rulebook_;
  Options options_;
  const OpenSessions& sessions_;
  // By token folder.
  std::map<std::string, RecordedSessions::Tokens> tokens_;
  std::vector<Process> processes_;
  std::uint64_t running_processes_ = 0;
  // Copies of rules that change objects, with the codes of their consequences.
  std::map<std::pair<const rules::Rule*, CK_RV>, rules::Rule> consequences_;
};

// A rule may also ignore a call.
inline bool refuses(const rules::Rule* rule) { return rule != nullptr && rule->code != CKR_OK; }

// For calls that no layer of the module sees.
bool runs_without_device(Function function);

}  // namespace p11emu
