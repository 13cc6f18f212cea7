#include "tests/benchmarks/speed/race.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <numeric>
#include <random>

namespace p11emu::test {
namespace {

using std::chrono::steady_clock;

constexpr int kRounds = 151;
constexpr double kTurnSeconds = 0.0005;
// Long enough for starting a thread, which is timed too, not to count.
constexpr double kThreadTurnSeconds = 0.02;
constexpr int kThreadRounds = 15;

template <class Work>
double seconds_for(Work work) {
  const auto start = steady_clock::now();
  work();
  return std::chrono::duration<double>(steady_clock::now() - start).count();
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// Also warms the runner up. It counts processor time, which another process cannot stretch.
std::size_t repeats_in(double seconds, const Runner& runner, Buffers& buffers) {
  runner(buffers, 1);
  for (std::size_t repeats = 1;; repeats *= 2) {
    const double start = cpu_seconds();
    runner(buffers, repeats);
    if (const double taken = cpu_seconds() - start; taken > seconds) {
      return 1 + static_cast<std::size_t>(static_cast<double>(repeats) * seconds / taken);
    }
  }
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double median_ratio(const Times& numerator, const Times& denominator) {
  std::vector<double> ratios(numerator.size());
  std::ranges::transform(numerator, denominator, ratios.begin(), std::divides());
  return median(ratios);
}

std::vector<Times> race(std::span<const Runner> runners) {
  Buffers buffers;
  std::vector<std::size_t> repeats;
  for (const Runner& runner : runners) {
    repeats.push_back(repeats_in(kTurnSeconds, runner, buffers));
  }
  std::vector<Times> times(runners.size());
  std::vector<std::size_t> order(runners.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  for (int round = 0; round < kRounds; ++round) {
    // Whoever follows a rival with much code finds the caches cold.
    std::ranges::shuffle(order, random);
    for (const std::size_t turn : order) {
      times[turn].push_back(seconds_for([&] { runners[turn](buffers, repeats[turn]); }) /
                            static_cast<double>(repeats[turn]));
    }
  }
  return times;
}

double two_thread_speedup(const Runner& first, const Runner& second) {
  Buffers first_buffers;
  Buffers second_buffers;
  const std::size_t repeats = repeats_in(kThreadTurnSeconds, first, first_buffers);
  Times alone;
  Times together;
  for (int round = 0; round < kThreadRounds; ++round) {
    alone.push_back(seconds_for([&] { first(first_buffers, repeats); }));
    together.push_back(seconds_for([&] {
      auto other = std::async(std::launch::async, [&] { second(second_buffers, repeats); });
      first(first_buffers, repeats);
      other.get();
    }));
  }
  return 2 * median_ratio(alone, together);
}

}  // namespace p11emu::test
