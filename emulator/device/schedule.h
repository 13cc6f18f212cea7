// When the device's engines, bus and queue are next free.
#pragma once

#include <array>
#include <random>

#include "emulator/plan.h"

namespace p11emu {

// Books requests in the order in which they are given. It holds no pointer and takes no lock.
class Schedule {
 public:
  explicit Schedule(const Profile& profile) : random_(profile.device.seed) {}

  // When a stage that starts at `start` ends.
  Instant book(const Profile& profile, const Stage& stage, Instant start);

 private:
  struct QueueSlot {
    Instant returns;
    std::uint64_t order = 0;
  };

  Instant book_request(const Profile& profile, const PricedRequest& request, Instant sent);
  QueueSlot& queue_slot_for(Instant arrival, std::uint32_t depth);
  double draw_jitter(double relative_deviation);

  std::array<std::array<Instant, kMaxEnginesOfAKind>, kMaxEngineKinds> engine_free_{};
  Instant bus_free_;
  Instant next_arrival_allowed_;
  std::array<QueueSlot, kMaxQueueDepth> queue_{};
  std::uint64_t requests_ = 0;
  std::mt19937_64 random_;
};

}  // namespace p11emu
