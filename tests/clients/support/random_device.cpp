#include "tests/clients/support/random_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace p11emu::test {
namespace {

// Slower than any host that runs the benchmark, so that nothing overruns.
constexpr double kSlowestEngine = 1e6;
constexpr double kFastestEngine = 200e6;

// Uniform in the logarithm, and whole, so that it is the same number in a profile.
double between(std::mt19937& random, double least, double most) {
  return std::round(least * std::pow(most / least, std::uniform_real_distribution()(random)));
}

double half_the_time(std::mt19937& random, double value) { return random() % 2 == 0 ? value : 0; }

struct Parts {
  Parts(std::mt19937& random, Duration longest_setup)
      : setup(between(random, 10e3, longest_setup.count())),
        call(half_the_time(random, between(random, setup / 100, setup * 2))),
        request(half_the_time(random, between(random, setup / 10, setup))),
        round_trip(half_the_time(random, between(random, setup / 10, setup))),
        digest(between(random, kSlowestEngine, kFastestEngine)),
        cipher(between(random, kSlowestEngine, kFastestEngine)),
        bus(half_the_time(random, between(random, 10e6, 1000e6))) {}

  [[nodiscard]] double bus_per_byte() const { return bus == 0 ? 0 : 1 / bus; }

  [[nodiscard]] std::string toml(const std::string& bus_keys,
                                 const std::string& device_keys) const {
    return fmt::format(
        "[driver]\ncall = '{:.0f}ns'\nrequest = '{:.0f}ns'\n"
        "[bus]\nround_trip = '{:.0f}ns'\n{}{}"
        "[device]\nsetup = '{:.0f}ns'\n{}"
        "[algorithms.sha256]\nthroughput = '{:.0f}B/s'\n"
        "[algorithms.aes]\nthroughput = '{:.0f}B/s'\n",
        call, request, round_trip, bus == 0 ? "" : fmt::format("bandwidth = '{:.0f}B/s'\n", bus),
        bus_keys, setup, device_keys, digest, cipher);
  }

  // In nanoseconds, and bytes a second; a bus of 0 is unlimited.
  double setup;
  double call;
  double request;
  double round_trip;
  double digest;
  double cipher;
  double bus;
};

}  // namespace

LinearDevice random_linear_device(std::mt19937& random, Duration longest_setup) {
  Parts parts(random, longest_setup);
  // The digest's 32 bytes would cross the bus in a time that only one of the two algorithms pays.
  parts.bus = 0;
  return {parts.toml("", ""),
          Duration(2 * parts.call + parts.request + parts.round_trip + parts.setup),
          {parts.digest},
          {parts.cipher}};
}

DualDevice random_dual_device(std::mt19937& random, const std::string& mode,
                              Duration longest_setup) {
  const Parts parts(random, longest_setup);
  const bool has_fifo = random() % 2 == 0;
  const double digest = 1 / parts.digest;
  const double cipher = 1 / parts.cipher;
  const double bus = 2 * parts.bus_per_byte();
  const double least = std::min(digest, cipher);
  return {parts.toml(has_fifo ? fmt::format("fifo_depth = '{}B'\n", 64 << random() % 6) : "",
                     fmt::format("dual = '{}'\n", mode)),
          least > (digest + cipher + bus) / 20 && (!has_fifo || least > bus * 1.1)};
}

}  // namespace p11emu::test
