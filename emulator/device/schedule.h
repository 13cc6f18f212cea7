// When the device's engines, bus and queue are next free.
#pragma once

#include <array>
#include <random>

#include "emulator/plan.h"

namespace p11emu {

// The times of one stage. For work on the host alone, only `end` is set.
struct Booking {
  // At the device, before the queue and the rate limit hold it up.
  Instant arrival;
  // The engine is busy between these.
  Instant start;
  Instant finish;
  Instant bus_start;
  Instant bus_finish;
  // When the caller may go on.
  Instant end;
  // How much longer the service was than its mean.
  Duration jitter{};
};

// Books requests in the order in which they are given. It holds no pointer and takes no lock.
class Schedule {
 public:
  explicit Schedule(const Profile& profile) : random_(profile.device.seed) {}

  Booking book(const Profile& profile, const Stage& stage, Instant start);

  // Drops whatever is booked after `time`.
  void free_from(Instant time);

 private:
  struct QueueSlot {
    Instant returns;
    std::uint64_t order = 0;
  };

  Booking book_request(const Profile& profile, const PricedRequest& request, Instant sent);
  QueueSlot& queue_slot_for(Instant arrival, std::uint32_t depth);
  double draw_jitter(double relative_deviation);

  std::array<std::array<Instant, kMaxEnginesOfAKind>, kMaxEngineKinds> engine_free_{};
  Instant bus_free_;
  Instant next_admission_;
  std::array<QueueSlot, kMaxQueueDepth> queue_{};
  std::uint64_t requests_ = 0;
  std::mt19937_64 random_;
};

}  // namespace p11emu
