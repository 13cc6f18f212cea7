#pragma once

#include <string_view>

#include "clients/process/interruption.h"
#include "emulator/clock.h"

namespace p11emu::clients {

// The time that a measurement may take. An interruption spends all of it.
class Budget {
 public:
  Budget(Clock& clock, Duration length);

  [[nodiscard]] Clock& clock() const { return *clock_; }
  [[nodiscard]] Instant now() const { return clock_->now(); }
  [[nodiscard]] Duration length() const { return length_; }
  [[nodiscard]] Duration remaining() const;
  [[nodiscard]] bool allows(Duration time) const { return time < remaining(); }

  // For the first of `parts` tasks: an equal share of what remains. What it leaves goes to the
  // rest.
  [[nodiscard]] Budget first_of(std::size_t parts) const;
  // What remains, but for `reserve`.
  [[nodiscard]] Budget less(Duration reserve) const;

 private:
  Clock* clock_;
  Duration length_;
  Instant deadline_;
};

// The end of a sentence about something left out.
inline constexpr std::string_view kOutOfBudget = "the budget ran out; give a longer --budget";
inline constexpr std::string_view kInterrupted =
    "Interrupted: this is what had been measured by then.";

}  // namespace p11emu::clients
