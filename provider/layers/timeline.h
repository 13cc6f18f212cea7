#pragma once

#include <cstdint>

#include "emulator/clock.h"
#include "emulator/plan.h"

namespace p11emu {

// When one application call is due to return. Layers move that time on while the real work is
// done at once, so the work hides inside the delay and errors do not add up.
class Timeline {
 public:
  Timeline(Clock& clock, Instant due) : clock_(clock), due_(due) {}

  // `book` takes the time at which the stage starts and returns the time at which it ends.
  template <class Book>
  void add(const Stage& stage, Book book) {
    if (stage.request && has_work_) {
      // Booking it early would put it ahead of other callers' requests.
      clock_.wait_until(due_);
    }
    due_ = book(due_);
    has_work_ = true;
    requests_ += stage.request ? 1 : 0;
  }

  [[nodiscard]] Instant due() const { return due_; }
  [[nodiscard]] bool has_work() const { return has_work_; }
  [[nodiscard]] std::uint64_t requests() const { return requests_; }

 private:
  Clock& clock_;
  Instant due_;
  bool has_work_ = false;
  std::uint64_t requests_ = 0;
};

}  // namespace p11emu
