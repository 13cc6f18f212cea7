#pragma once

#include <map>
#include <unordered_map>

#include "emulator/judging/recorded_call.h"
#include "emulator/judging/token_model.h"

namespace p11emu {

// For C_OpenSession. Empty if the trace lacks its flags.
inline std::optional<rules::Access> access_asked_by(const TracedCall& traced) {
  using enum rules::Access;
  return traced.detail == 0
             ? std::nullopt
             : std::optional((traced.detail & CKF_RW_SESSION) != 0 ? kReadWrite : kReadOnly);
}

// What one process's calls so far say about its logins, sessions and operations.
class RecordedSessions {
 public:
  struct Slot {
    std::uint64_t id = 0;
    std::optional<rules::LoggedIn> login;
    // Another thread's call that starts before this may have met either login.
    Instant login_changed = Instant::min();
    std::size_t sessions = 0;
    std::uint64_t logouts = 0;
    TokenModel* token = nullptr;
  };

  struct Running {
    std::optional<Circumstances::Progress> progress;
    // The vendor's mechanism with which it began.
    std::optional<std::uint32_t> alias;
    // Whether the device would have refused one of its calls.
    bool is_refused = false;
  };

  struct Session {
    Running& running(Role role) { return operations[static_cast<std::size_t>(role)]; }

    // These three are known for one that was seen to open.
    Slot* slot = nullptr;
    std::optional<rules::Access> access;
    std::optional<OperationSet> active;
    std::uint64_t logouts = 0;
    bool has_made_objects = false;
    // By Role.
    std::array<Running, 6> operations;
  };

  // By slot. All processes that use the same tokens share one.
  using Tokens = std::map<std::uint64_t, TokenModel>;

  // Unless calls come `in_order`, all but aliases stays unknown.
  RecordedSessions(std::size_t process, Tokens& tokens, bool in_order)
      : process_(process), tokens_(tokens), in_order_(in_order) {}

  // Lasts until it is closed.
  Session& operator[](std::uint64_t handle) { return sessions_[handle]; }
  // How far the operation had come. Empty if that is not known.
  [[nodiscard]] std::optional<Circumstances::Progress> progress_before(const Running& running,
                                                                       const Call& call) const;
  void advance(Running& running, const Call& call) const;

  // Give it each call once that is over.
  void follow(const TracedCall& traced);
  void end();

 private:
  void open(const TracedCall& traced);
  void close(std::uint64_t handle);
  void follow_login(const TracedCall& traced, Slot& slot) const;
  void log_out(Slot& slot) const;

  std::size_t process_;
  Tokens& tokens_;
  bool in_order_;
  // A log may begin later.
  bool has_seen_start_ = false;
  std::map<std::uint64_t, Slot> slots_;
  std::unordered_map<std::uint64_t, Session> sessions_;
};

}  // namespace p11emu
