#include "emulator/device/session_table.h"

#include <algorithm>

namespace p11emu {

// There are as many entries as the device has sessions, so no count has to be kept right.
std::optional<SessionTicket> SessionTable::open(ProcessIndex owner, Instant now) {
  for (std::uint32_t step = 0; step < limit_; ++step) {
    const std::uint32_t index = (hint_ + step) % limit_;
    if (!is_live(entries_[index], now)) {
      ever_used_ = std::max(ever_used_, index + 1);
      last_serial_ = std::max(1U, last_serial_ + 1);
      entries_[index] = {now, last_serial_, owner};
      hint_ = index;
      return SessionTicket{index, last_serial_};
    }
  }
  return std::nullopt;
}

void SessionTable::close(SessionTicket ticket) {
  if (entries_[ticket.index].serial == ticket.serial) {
    entries_[ticket.index].serial = 0;
    hint_ = std::min(hint_, ticket.index);
  }
}

void SessionTable::close_all() {
  std::ranges::fill(used(), Entry{});
  hint_ = 0;
}

bool SessionTable::is_open(SessionTicket ticket, Instant now) const {
  return entries_[ticket.index].serial == ticket.serial && is_live(entries_[ticket.index], now);
}

void SessionTable::mark_used(SessionTicket ticket, Instant time) {
  if (entries_[ticket.index].serial == ticket.serial) {
    entries_[ticket.index].last_used = time;
  }
}

void SessionTable::abandon(ProcessIndex owner, Instant now) {
  for (Entry& entry : used()) {
    if (entry.owner == owner) {
      entry = {std::min(entry.last_used, now), idle_timeout_ ? entry.serial : 0, kNoProcess};
    }
  }
}

std::uint32_t SessionTable::count_of(ProcessIndex owner, Instant now) const {
  const auto is_owners = [&](const Entry& entry) {
    return entry.owner == owner && is_live(entry, now);
  };
  return static_cast<std::uint32_t>(
      std::ranges::count_if(std::span(entries_).first(ever_used_), is_owners));
}

bool SessionTable::is_live(const Entry& entry, Instant now) const {
  return entry.serial != 0 && (!idle_timeout_ || now - entry.last_used < *idle_timeout_);
}

}  // namespace p11emu
