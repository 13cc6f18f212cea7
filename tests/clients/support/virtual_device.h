#pragma once

#include <functional>
#include <random>
#include <string>

#include "clients/measure/budget.h"
#include "emulator/profile.h"

namespace p11emu::test {

// The emulator's model on a virtual clock, in place of a module.
class VirtualDevice {
 public:
  // Each call's time is off by a normal error with this relative deviation.
  explicit VirtualDevice(const std::string& toml, double noise = 0);

  [[nodiscard]] clients::Budget budget(Duration length) { return {clock_, length}; }
  [[nodiscard]] Duration elapsed() { return clock_.now().time_since_epoch(); }

  // Each gives an operation that takes the model's time.
  std::function<void()> single_part(const std::string& algorithm, ByteCount size);
  std::function<void()> digest_update(ByteCount size);
  std::function<void()> encrypt_update(ByteCount size);
  std::function<void()> dual_update(ByteCount size);
  std::function<void()> idle();

 private:
  std::function<void()> making(const std::vector<Call>& calls);

  Profile profile_;
  VirtualClock clock_;
  double noise_;
  std::mt19937 random_;
};

}  // namespace p11emu::test
