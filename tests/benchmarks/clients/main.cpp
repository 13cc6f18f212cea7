// How well the built command finds out about seeded random devices, on the real clock.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tests/benchmarks/targets.h"
#include "tests/clients/support/json_fields.h"
#include "tests/clients/support/random_device.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

// The runs' budgets add up to 36 s.
constexpr int kLinearDevices = 12;
constexpr int kDevicesOfEachMode = 8;
constexpr Duration kLongestSetup = 1ms;

JsonFields measure(const std::string& benchmark, const std::string& toml) {
  Sandbox sandbox;
  sandbox.use_profile(toml);
  const CommandResult result =
      sandbox.run(fmt::format("$P11EMU bench {} --budget 1s --format json", benchmark));
  if (result.status != 0) {
    throw std::runtime_error(result.err);
  }
  return JsonFields(result.out);
}

void overhead_fits(Targets& targets) {
  std::mt19937 random(1);
  double fixed = 0;
  double bandwidth = 0;
  for (int round = 0; round < kLinearDevices; ++round) {
    const LinearDevice device = random_linear_device(random, kLongestSetup);
    const JsonFields json = measure("overhead", device.toml);
    for (const auto& [fit, rate] : {std::pair("0", device.digest), {"1", device.cipher}}) {
      const auto error = [&, index = fit](const char* field, double truth) {
        return 100 * std::abs(json.number(fmt::format("/fits/{}/{}", index, field)) / truth - 1);
      };
      fixed = std::max(fixed, error("fixed_seconds", to_seconds(device.fixed)));
      bandwidth = std::max(bandwidth, error("bytes_per_second", rate.per_second));
    }
  }
  const std::string name =
      fmt::format("bench overhead, {} devices: worst error of", kLinearDevices);
  targets.at_most(name + " fixed cost", fixed, 3, "%");
  targets.at_most(name + " bandwidth", bandwidth, 3, "%");
}

void dual_verdicts(Targets& targets) {
  std::mt19937 random(1);
  int devices = 0;
  int plain = 0;
  int wrong = 0;
  int unclear = 0;
  for (const std::string mode : {"two-pass", "serial", "parallel"}) {
    for (int round = 0; round < kDevicesOfEachMode; ++round) {
      const DualDevice device = random_dual_device(random, mode, kLongestSetup);
      const JsonFields json = measure("dual", device.toml);
      const std::string verdict = json.text("/verdict");
      ++devices;
      plain += device.plain ? 1 : 0;
      if (verdict != mode && (device.plain || verdict != "unclear")) {
        ++(verdict == "unclear" ? unclear : wrong);
        fmt::print("{}\n{}\n", json.text("/findings/0"), device.toml);
      }
    }
  }
  targets.at_most(fmt::format("bench dual, {} devices: wrong verdicts", devices), wrong, 0);
  targets.at_most(
      fmt::format("bench dual, the {} whose engines both show: unclear verdicts", plain), unclear,
      0);
}

}  // namespace
}  // namespace p11emu::test

int main() {
  try {
    p11emu::test::Targets targets;
    p11emu::test::overhead_fits(targets);
    p11emu::test::dual_verdicts(targets);
    return targets.exit_status();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
