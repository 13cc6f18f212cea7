#include "emulator/clock.h"

#include <sys/prctl.h>

#include <ctime>

namespace p11emu {
namespace {

using namespace std::chrono_literals;

// A sleeper wakes late, so the end of every wait is spun. This covers the usual lateness, and is
// under a tenth of a 2 ms wait.
constexpr Duration kSpin = 120us;

// By default the kernel may wake a thread 50 us late, to save power.
class NoTimerSlack {
 public:
  NoTimerSlack() { prctl(PR_SET_TIMERSLACK, 1UL); }
  NoTimerSlack(const NoTimerSlack&) = delete;
  NoTimerSlack& operator=(const NoTimerSlack&) = delete;
  ~NoTimerSlack() { prctl(PR_SET_TIMERSLACK, original_); }

 private:
  unsigned long original_ = prctl(PR_GET_TIMERSLACK);
};

// A signal may cut it short.
void sleep_until(Instant time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  const timespec until = {seconds.count(),
                          static_cast<long>((time.time_since_epoch() - seconds).count())};
  const NoTimerSlack no_slack;
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

}  // namespace

Instant RealClock::now() { return std::chrono::steady_clock::now(); }

void RealClock::wait_until(Instant deadline) {
  for (Instant time = now(); time < deadline; time = now()) {
    if (deadline - time > kSpin) {
      sleep_until(deadline - kSpin);
    }
  }
}

}  // namespace p11emu
