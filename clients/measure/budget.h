#pragma once

#include "emulator/clock.h"

namespace p11emu::clients {

// The time that a measurement may take. An interruption spends all of it.
class Budget {
 public:
  Budget(Clock& clock, Duration length);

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

// From now on the first SIGINT or SIGTERM spends every budget, so that the command reports what
// it has and cleans up. A second one ends the process.
void spend_budgets_on_interrupt();
bool was_interrupted();

}  // namespace p11emu::clients
