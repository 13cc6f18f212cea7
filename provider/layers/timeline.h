#pragma once

#include <cstdint>

#include "emulator/shared/attachment.h"
#include "emulator/trace/time_spent.h"

namespace p11emu {

// When one application call is due to return. Layers move that time on while the real work is
// done at once, so the work hides inside the delay and errors do not add up.
class Timeline {
 public:
  // `spent` is null unless calls are traced.
  Timeline(Attachment& device, Instant due, TimeSpent* spent)
      : device_(device), due_(due), spent_(spent) {}

  void add(const Stage& stage) {
    if (stage.request && has_work_) {
      // Booking it early would put it ahead of other callers' requests.
      device_.clock().wait_until(due_);
    }
    const Instant start = std::exchange(due_, device_.book(stage, due_));
    has_work_ = has_work_ || due_ > start;
    requests_ += stage.request ? 1 : 0;
    if (spent_ != nullptr) [[unlikely]] {
      spent_->add(device_.profile(), stage, due_ - start);
    }
  }

  // Waits now, on top of what is already due.
  void pause(Duration time) {
    due_ += time;
    device_.clock().wait_until(due_);
  }

  [[nodiscard]] Instant due() const { return due_; }
  // Whether the profile gives the call any time beyond `driver.call`.
  [[nodiscard]] bool has_work() const { return has_work_; }
  [[nodiscard]] std::uint64_t requests() const { return requests_; }

 private:
  Attachment& device_;
  Instant due_;
  TimeSpent* spent_;
  bool has_work_ = false;
  std::uint64_t requests_ = 0;
};

}  // namespace p11emu
