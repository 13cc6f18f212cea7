#include "tests/benchmarks/speed/race.h"

#include <sched.h>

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
constexpr double kThreadTurnSeconds = 0.04;
constexpr int kThreadRounds = 9;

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

// On the process's first or second core: the scheduler leaves a new thread on its parent's for
// longer than a turn. With only one core, both run there.
std::future<void> start_on_core(int rank, std::function<void()> work) {
  return std::async(std::launch::async, [rank, work = std::move(work)] {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    cpu_set_t chosen{};
    for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed) && seen++ == rank % CPU_COUNT(&allowed)) {
        CPU_SET(core, &chosen);
      }
    }
    sched_setaffinity(0, sizeof chosen, &chosen);
    work();
  });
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
  const auto start_first = [&] { return start_on_core(0, [&] { first(first_buffers, repeats); }); };
  const auto start_second = [&] {
    return start_on_core(1, [&] { second(second_buffers, repeats); });
  };
  Times in_turn;
  Times together;
  for (int round = 0; round < kThreadRounds; ++round) {
    in_turn.push_back(seconds_for([&] {
      start_first().get();
      start_second().get();
    }));
    together.push_back(seconds_for([&] {
      auto other = start_second();
      start_first().get();
      other.get();
    }));
  }
  return median_ratio(in_turn, together);
}

}  // namespace p11emu::test
