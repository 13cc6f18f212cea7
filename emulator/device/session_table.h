// The sessions that all processes have on one device.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "emulator/profile.h"

namespace p11emu {

// A process's place among those attached to a device.
using ProcessIndex = std::uint16_t;
// The owner of sessions whose process has died.
inline constexpr ProcessIndex kNoProcess = 0xFFFF;

// Stands for one session. It goes stale when the session ends, whoever ends it.
struct SessionTicket {
  std::uint32_t index = 0;
  std::uint32_t serial = 0;
};

// It holds no pointer and takes no lock, and a change cut short leaves it usable.
class SessionTable {
 public:
  explicit SessionTable(const DeviceProfile& device)
      : limit_(device.max_sessions.value_or(kMaxSessions)), idle_timeout_(device.idle_timeout) {}

  // Empty if the device has no session to spare.
  std::optional<SessionTicket> open(ProcessIndex owner, Instant now);
  void close(SessionTicket ticket);
  void close_all();

  [[nodiscard]] bool is_open(SessionTicket ticket, Instant now) const;
  // The session is not idle before `time`.
  void mark_used(SessionTicket ticket, Instant time);

  // A dead process's sessions linger until the idle timeout; without one, they end.
  void abandon(ProcessIndex owner, Instant now);
  [[nodiscard]] std::uint32_t count_of(ProcessIndex owner, Instant now) const;

 private:
  struct Entry {
    Instant last_used;
    // 0 if the entry is free.
    std::uint32_t serial = 0;
    ProcessIndex owner = kNoProcess;
  };

  [[nodiscard]] bool is_live(const Entry& entry, Instant now) const;
  std::span<Entry> used() { return std::span(entries_).first(ever_used_); }

  std::uint32_t limit_;
  std::optional<Duration> idle_timeout_;
  std::uint32_t last_serial_ = 0;
  std::uint32_t ever_used_ = 0;
  // Where to look first for a free entry.
  std::uint32_t hint_ = 0;
  std::array<Entry, kMaxSessions> entries_{};
};

}  // namespace p11emu
