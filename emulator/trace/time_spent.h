#pragma once

#include "emulator/plan.h"

namespace p11emu {

// Where the model's time went. The parts do not overlap, so they add up to it.
struct TimeSpent {
  std::uint64_t requests = 0;
  Duration driver{};
  // Computing in the driver, without what is hidden behind a request.
  Duration host{};
  Duration round_trip{};
  // What stages took beyond their time alone.
  Duration queue{};
  Duration setup{};
  // Without the transfers that are hidden behind the engine's work.
  Duration bus{};
  Duration engine{};

  // Adds a stage that ended `taken` after it started, and whose service was longer by `jitter`.
  void add(const Profile& profile, const Stage& stage, Duration taken, Duration jitter);
  TimeSpent& operator+=(const TimeSpent& other);

  [[nodiscard]] Duration total() const {
    return driver + host + round_trip + queue + setup + bus + engine;
  }
  bool operator==(const TimeSpent&) const = default;
};

}  // namespace p11emu
