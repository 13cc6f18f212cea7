#pragma once

#include <algorithm>
#include <map>

#include "emulator/replay/purposes.h"
#include "emulator/trace/trace.h"

namespace p11emu {

// The most sessions that are open at once, over all processes, as their calls are replayed.
class SessionCount {
 public:
  explicit SessionCount(const TraceIndex& index) : processes_(index.processes.size()) {
    for (const TracedThread& thread : index.threads) {
      ++processes_[thread.process].threads;
    }
  }

  void note(std::size_t process, const TracedCall& traced, Purpose purpose) {
    if (purpose == Purpose::kOther || traced.result != 0) [[likely]] {
      return;
    }
    auto& slots = processes_[process].slots;
    if (purpose == Purpose::kOpenSession) {
      open_ += slots.insert_or_assign(traced.call.session, traced.slot).second ? 1 : 0;
      most_ = std::max(most_, open_);
    } else if (purpose == Purpose::kCloseSession) {
      open_ -= slots.erase(traced.call.session);
    } else if (purpose == Purpose::kCloseAllSessions) {
      open_ -= std::erase_if(slots, [&](const auto& each) { return each.second == traced.slot; });
    }
  }

  // A process's sessions end with its last call.
  void end_thread(std::size_t process) {
    if (Process& ended = processes_[process]; --ended.threads == 0) {
      open_ -= ended.slots.size();
      ended.slots.clear();
    }
  }

  [[nodiscard]] std::uint64_t most() const { return most_; }

 private:
  struct Process {
    std::size_t threads = 0;
    // By session.
    std::map<std::uint64_t, std::uint64_t> slots;
  };

  std::vector<Process> processes_;
  std::uint64_t open_ = 0;
  std::uint64_t most_ = 0;
};

}  // namespace p11emu
