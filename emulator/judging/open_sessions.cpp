#include "emulator/judging/open_sessions.h"

#include <algorithm>

namespace p11emu {

OpenSessions::OpenSessions(const TraceIndex& index, const DeviceProfile& device)
    : idle_timeout_(device.idle_timeout), processes_(index.processes.size()) {
  for (const TracedThread& thread : index.threads) {
    ++processes_[thread.process].threads;
  }
}

bool OpenSessions::enter(std::size_t process, const TracedCall& traced, Instant now) {
  while (idle_timeout_ && !open_.empty() && *open_.begin() <= now - *idle_timeout_) {
    open_.erase(open_.begin());
  }
  auto& sessions = processes_[process].sessions;
  const Function function = traced.call.function;
  if (traced.result != CKR_OK) {
    return true;
  }
  if (function == Function::C_OpenSession) {
    Session& session =
        sessions.try_emplace(traced.call.session, Session{0, Instant::min()}).first->second;
    session.slot = traced.slot;
    use(session, Instant::max());
  } else if (function == Function::C_CloseSession) {
    if (const auto closed = sessions.extract(traced.call.session)) {
      forget(closed.mapped());
    }
  } else if (function == Function::C_CloseAllSessions) {
    std::erase_if(sessions, [&](const auto& each) {
      if (each.second.slot == traced.slot) {
        forget(each.second);
      }
      return each.second.slot == traced.slot;
    });
  } else if (idle_timeout_ && sessions.contains(traced.call.session)) {
    Session& session = sessions[traced.call.session];
    const bool is_open = session.last_used > now - *idle_timeout_;
    use(session, Instant::max());
    return is_open;
  }
  return true;
}

void OpenSessions::leave(std::size_t process, const TracedCall& traced, Instant now) {
  auto& sessions = processes_[process].sessions;
  if (idle_timeout_ && traced.result == CKR_OK && sessions.contains(traced.call.session)) {
    use(sessions[traced.call.session], now);
  }
}

void OpenSessions::end_thread(std::size_t process) {
  if (Process& ended = processes_[process]; --ended.threads == 0) {
    for (const auto& [handle, session] : ended.sessions) {
      forget(session);
    }
    ended.sessions.clear();
  }
}

void OpenSessions::use(Session& session, Instant time) {
  forget(session);
  session.last_used = time;
  open_.insert(time);
  most_ = std::max<std::uint64_t>(most_, open_.size());
}

void OpenSessions::forget(const Session& session) {
  if (const auto found = open_.find(session.last_used); found != open_.end()) {
    open_.erase(found);
  }
}

}  // namespace p11emu
