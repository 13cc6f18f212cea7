#pragma once

#include <map>
#include <set>

#include "emulator/trace/trace.h"

namespace p11emu {

// The sessions of all processes, as their calls are replayed.
class OpenSessions {
 public:
  OpenSessions(const TraceIndex& index, const DeviceProfile& device);

  // Follows a call that starts `now`. False if its session has been idle for too long; it then
  // counts as open again, so that the rest of the trace can be replayed.
  bool enter(std::size_t process, const TracedCall& traced, Instant now);
  void leave(std::size_t process, const TracedCall& traced, Instant now);
  // A process that has ended holds no session, whether or not it closed them.
  void end_thread(std::size_t process);

  [[nodiscard]] std::uint32_t count() const { return static_cast<std::uint32_t>(open_.size()); }
  [[nodiscard]] std::size_t count_of(std::size_t process) const {
    return processes_[process].sessions.size();
  }
  [[nodiscard]] std::uint64_t most() const { return most_; }

 private:
  struct Session {
    std::uint64_t slot = 0;
    Instant last_used;
  };
  struct Process {
    std::size_t threads = 0;
    std::map<std::uint64_t, Session> sessions;
  };

  void use(Session& session, Instant time);
  void forget(const Session& session);

  std::optional<Duration> idle_timeout_;
  std::vector<Process> processes_;
  // When each session that has not timed out was last used, or Instant::max() while a call is in
  // it.
  std::multiset<Instant> open_;
  std::uint64_t most_ = 0;
};

}  // namespace p11emu
