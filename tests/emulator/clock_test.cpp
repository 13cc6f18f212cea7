#include "emulator/clock.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

namespace p11emu {
namespace {

using namespace std::chrono_literals;

std::atomic<int> signals = 0;

TEST(RealClock, IsNeverEarlyEvenUnderSignals) {
  const auto previous = std::signal(SIGALRM, [](int /*signal*/) { ++signals; });
  const itimerval often = {{0, 300}, {0, 300}};
  setitimer(ITIMER_REAL, &often, nullptr);
  RealClock clock;
  for (Duration wait = 100ns; wait < 30ms; wait *= 2) {
    const auto start = std::chrono::steady_clock::now();
    clock.wait_until(start + wait);
    EXPECT_GE(std::chrono::steady_clock::now() - start, wait);
  }
  const itimerval never = {};
  setitimer(ITIMER_REAL, &never, nullptr);
  std::signal(SIGALRM, previous);
  EXPECT_GT(signals, 0);
}

TEST(RealClock, LeavesTheThreadsTimerSlackAsItWas) {
  prctl(PR_SET_TIMERSLACK, 77'777UL);
  RealClock clock;
  clock.wait_until(clock.now() + 2ms);
  EXPECT_EQ(prctl(PR_GET_TIMERSLACK), 77'777);
}

}  // namespace
}  // namespace p11emu
