// Random devices, and how well a calibrated profile stands in for one.
#pragma once

#include <random>
#include <string>

#include "clients/calibrate/probing/probe.h"
#include "emulator/profile.h"

namespace p11emu::test {

// With sha256 and aes-128-cbc, up to 8 engines, and at random a FIFO, a longest request, a round
// trip and an Init that makes a request. Both engines show in the dual call.
std::string random_profile(std::mt19937& random, Duration shortest_setup);

// For a lone caller, without jitter.
Duration time_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes,
                 std::uint32_t key_bits = 0);
// Operations a second for so many callers in a closed loop, on the virtual clock.
double throughput_of(const Profile& profile, const std::vector<Call>& calls, std::size_t callers);
double peak_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes);

struct Likeness {
  // The worst relative errors: at sizes that no calibration uses, and of saturated throughput.
  double times = 0;
  double throughput = 0;
};

Likeness likeness_of(const Profile& twin, const Profile& original);

// Calibrates the module that emulates `toml` on the virtual clock. Threads would share that clock,
// so the model gives the throughput of several callers.
struct VirtualCalibration {
  VirtualCalibration(const std::string& toml, const std::string& algorithms, Duration budget);

  Profile original;
  Duration elapsed{};
  clients::Measurements found;
  std::string text;
  Profile twin;
};

}  // namespace p11emu::test
