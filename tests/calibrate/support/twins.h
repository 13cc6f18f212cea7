// Random devices, and how well a calibrated profile stands in for one.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "clients/calibrate/timing/module_timer.h"
#include "tests/calibrate/support/crowd.h"
#include "tests/support/client.h"

namespace p11emu::test {

// On the real clock, the host must keep up with a lone caller's requests.
inline constexpr Duration kShortestRealSetup = std::chrono::microseconds(200);

// With sha256 and aes-128-cbc, up to 8 engines, and at random a FIFO, a longest request, a round
// trip and an Init that makes a request. Both engines show in the dual call.
std::string random_profile(std::mt19937& random, Duration shortest_setup);
// One for the real clock, with jitter in place of that clock's noise.
std::string noisy_profile(unsigned seed);

// For a lone caller, without jitter.
Duration time_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes,
                 std::uint32_t key_bits = 0);

struct Likeness {
  // The worst relative errors: at sizes that no calibration uses, and of saturated throughput.
  double times = 0;
  double throughput = 0;
};

Likeness likeness_of(const Profile& twin, const Profile& original);

enum class Host : std::uint8_t { kIdeal, kTwoBusyCores };

struct TokenUse {
  bool may_store = false;
  // Gives the token its own objects beforehand.
  std::function<void(Client&)> fill;
  std::vector<std::string> named_keys;
};

// Calibrates the module that emulates `toml` on the virtual clock.
struct VirtualCalibration {
  VirtualCalibration(const std::string& toml, const std::string& algorithms, Duration budget,
                     Host host = Host::kIdeal, const TokenUse& token = {});

  Profile original;
  Duration elapsed{};
  std::size_t objects_left = 0;
  clients::Measurements found;
  std::string text;
  Profile twin;
};

}  // namespace p11emu::test
