#include "tests/calibrate/support/twins.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>
#include <queue>
#include <utility>

#include "clients/calibrate/tables/text.h"
#include "clients/calibrate/writing/profile_text.h"
#include "emulator/device/schedule.h"
#include "tests/support/client.h"
#include "tests/support/paths.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

constexpr std::size_t kManyCallers = 64;
constexpr std::size_t kOperationsOfEach = 24;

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

Duration time_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes,
                 std::uint32_t key_bits) {
  return break_down(profile, single_part_calls(Algorithm::find(algorithm).value(), ByteCount(bytes),
                                               key_bits))
      .total();
}

double throughput_of(const Profile& profile, const std::vector<Call>& calls, std::size_t callers) {
  // Each with the driver's time before it.
  std::vector<std::pair<Duration, Stage>> stages;
  Duration in_driver{};
  for (const Call& call : calls) {
    in_driver += profile.driver.call;
    for (Plan plan(profile, call); !plan.done();) {
      stages.emplace_back(std::exchange(in_driver, {}), plan.next());
    }
  }
  using Caller = std::pair<Instant, std::size_t>;
  std::priority_queue<Caller, std::vector<Caller>, std::greater<>> ready;
  for (std::size_t caller = 0; caller < callers; ++caller) {
    ready.emplace(Instant(stages[0].first), 0);
  }
  const auto schedule = std::make_unique<Schedule>(profile);
  Instant last;
  while (!ready.empty()) {
    const auto [start, done] = ready.top();
    ready.pop();
    const Instant end = schedule->book(profile, stages[done % stages.size()].second, start).end;
    last = std::max(last, end);
    if (done + 1 < stages.size() * kOperationsOfEach) {
      ready.emplace(end + stages[(done + 1) % stages.size()].first, done + 1);
    }
  }
  return static_cast<double>(callers * kOperationsOfEach) / to_seconds(last.time_since_epoch());
}

double peak_of(const Profile& profile, const std::string& algorithm, std::uint64_t bytes) {
  return throughput_of(profile,
                       single_part_calls(Algorithm::find(algorithm).value(), ByteCount(bytes)),
                       kManyCallers);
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
                                       Duration budget)
    : original(profile_from(toml)) {
  Sandbox sandbox;
  sandbox.use_profile(toml);
  const std::filesystem::path module = build_path("tests/libp11emu_virtual.so");
  { const Client makes_the_token(module); }
  const clients::Connection connection({.module = module, .pin = std::string(kUserPin)});
  Clock& clock = *reinterpret_cast<Clock* (*)()>(
      dlsym(dlopen(module.c_str(), RTLD_NOW), "p11emu_virtual_clock"))();

  clients::Selection selection;
  for (const std::string_view name : clients::words_of(algorithms, ",")) {
    selection.add(name);
  }
  const auto meter = [this](const clients::LoadTask& task, const clients::Budget& /*budget*/,
                            std::vector<std::string>& /*notes*/) {
    clients::LoadTiming timing = task.timing;
    timing.callers = kManyCallers;
    timing.per_second = throughput_of(
        original, single_part_calls(timing.algorithm, timing.size, timing.key_bits), kManyCallers);
    return std::optional(timing);
  };
  const Instant start = clock.now();
  found = probe_module(connection, std::nullopt, selection, {clock, budget}, meter);
  elapsed = clock.now() - start;
  text = profile_text(
      fit_module(gather_sweeps(found.samples.rows, found.samples.notes), found.behaviour), {});
  twin = profile_from(text);
}

}  // namespace p11emu::test
