#include "tests/calibrate/support/twins.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>

#include "clients/calibrate/output/profile_text.h"
#include "clients/measure/steps/modelled_calls.h"
#include "common/text/text.h"
#include "tests/support/client.h"
#include "tests/support/paths.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

// Uniform in the logarithm.
double spread_over(std::mt19937& random, double least, double most) {
  return least * std::pow(most / least, std::uniform_real_distribution()(random));
}

}  // namespace

std::string random_profile(std::mt19937& random, Duration shortest_setup) {
  const auto one_in = [&](unsigned chances, const std::string& key) {
    return random() % chances == 0 ? key + "\n" : "";
  };
  const auto time = [&](double least, double most) {
    return fmt::format("'{:.0f}ns'", shortest_setup.count() * spread_over(random, least, most));
  };
  const double digest = spread_over(random, 5e6, 50e6);
  const double cipher = digest * spread_over(random, 0.4, 2.5);
  std::string toml = fmt::format("driver.call = {}\n", time(0.02, 0.1));
  toml += fmt::format("driver.request = {}\n", time(0.1, 0.5));
  toml += one_in(3, "driver.init = 'request'");
  toml += one_in(4, "driver.max_request = '8KiB'");
  toml += fmt::format("bus.bandwidth = '{:.0f}B/s'\n",
                      std::max(digest, cipher) * spread_over(random, 6, 30));
  toml += one_in(
      2, fmt::format("bus.fifo_depth = '{}B'\nbus.burst_overhead = '300ns'", 128 << random() % 5));
  toml += one_in(2, "bus.round_trip = " + time(0.3, 3));
  toml += fmt::format("device.setup = {}\n", time(1, 4));
  toml += fmt::format("device.dual = '{}'\n",
                      std::array{"two-pass", "serial", "parallel"}.at(random() % 3));
  return toml + fmt::format(
                    "engines.main = {}\nalgorithms.sha256.throughput = '{:.0f}B/s'\n"
                    "algorithms.aes.throughput = '{:.0f}B/s'\n",
                    std::array{1, 1, 2, 3, 4, 8}.at(random() % 6), digest, cipher);
}

std::string noisy_profile(unsigned seed) {
  std::mt19937 random(seed);
  const std::string toml = random_profile(random, kShortestRealSetup);
  return toml + fmt::format("device.jitter = {:.3f}\ndevice.seed = {}\n",
                            spread_over(random, 0.002, 0.02), seed);
}

Duration time_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes,
                 std::uint32_t key_bits) {
  return break_down(profile, single_part_calls(Algorithm::find(algorithm).value(), ByteCount(bytes),
                                               key_bits))
      .total();
}

Likeness likeness_of(const Profile& twin, const Profile& original) {
  Likeness worst;
  for (const std::string algorithm : {"sha256", "aes-128-cbc"}) {
    for (const std::uint64_t bytes : {48, 208, 1504, 5008, 24000, 100'000, 1'000'000}) {
      const double ratio = time_of(twin, algorithm, bytes) / time_of(original, algorithm, bytes);
      worst.times = std::max(worst.times, std::abs(ratio - 1));
    }
    for (const std::uint64_t bytes : {48, 1504, 24000}) {
      const double ratio = peak_of(twin, algorithm, bytes) / peak_of(original, algorithm, bytes);
      worst.throughput = std::max(worst.throughput, std::abs(ratio - 1));
    }
  }
  return worst;
}

VirtualCalibration::VirtualCalibration(const std::string& toml, const std::string& algorithms,
                                       Duration budget, Host host, const TokenUse& token)
    : original(profile_from(toml)) {
  Sandbox sandbox;
  const std::filesystem::path module = build_path("tests/libp11emu_virtual.so");
  {
    Client makes_the_token(module);
    if (token.fill) {
      token.fill(makes_the_token);
    }
  }
  sandbox.use_profile(toml);
  const clients::Connection connection(
      {.module = module, .token_objects = token.may_store, .pin = std::string(kUserPin)});
  std::vector<clients::KeyUri> keys;
  for (const std::string& uri : token.named_keys) {
    keys.emplace_back(uri);
  }
  Clock& clock = *reinterpret_cast<Clock* (*)()>(
      dlsym(dlopen(module.c_str(), RTLD_NOW), "p11emu_virtual_clock"))();

  clients::Selection selection;
  for (const std::string_view name : words_of(algorithms, ",")) {
    selection.add(name);
  }
  std::mt19937 random(original.device.seed);
  const auto runners = [&](const clients::LoadTask& task, const clients::Budget& /*budget*/) {
    return [&, calls = clients::all_calls_of(task.steps)](std::size_t callers, Duration length) {
      clients::LoadRun run = run_callers(original, calls, callers, length);
      if (host == Host::kTwoBusyCores) {
        hold_back(run, original, calls, random);
      }
      clock.wait_until(clock.now() + (end_of(run) - run.start));
      return run;
    };
  };
  const Instant start = clock.now();
  found = time_module(connection, keys, selection, {clock, budget}, runners);
  elapsed = clock.now() - start;
  objects_left = connection.session().find({}, 1000).size();
  text = profile_text(fit_module(gather_sweeps(found.samples.rows), found.timings), {});
  twin = profile_from(text);
}

}  // namespace p11emu::test
