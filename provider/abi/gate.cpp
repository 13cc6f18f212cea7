#include "provider/abi/gate.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace p11emu::gate {
namespace {

// Two counts in one word, so that a call pays for one atomic operation each way.
constexpr std::uint64_t kWorking = 1;
constexpr std::uint64_t kInside = std::uint64_t{1} << 32;
constexpr std::uint64_t kWorkingMask = kInside - 1;

struct alignas(64) Lane {
  std::atomic<std::uint64_t> counts;
};

struct ThisThread {
  Lane* lane = nullptr;
  // This thread's share of its lane's counts.
  std::uint64_t counts = 0;
};

constinit std::array<Lane, 64> lanes{};
constinit std::atomic<unsigned> next_lane{0};
constinit std::atomic<bool> paused{false};
constinit thread_local ThisThread me;

template <class Condition>
void poll_until(Condition done) {
  while (!done()) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void count_in(std::uint64_t counts) {
  ThisThread& thread = me;
  if (thread.lane == nullptr) [[unlikely]] {
    thread.lane = &lanes[next_lane++ % lanes.size()];
  }
  thread.lane->counts += counts;
  while (paused) [[unlikely]] {
    thread.lane->counts -= kWorking;
    poll_until([] { return !paused; });
    thread.lane->counts += kWorking;
  }
  thread.counts += counts;
}

void count_out(std::uint64_t counts) {
  ThisThread& thread = me;
  thread.counts -= counts;
  thread.lane->counts -= counts;
}

std::uint64_t own_counts(const Lane& lane) { return &lane == me.lane ? me.counts : 0; }

// A wrapped module may fork in the middle of a call, so a thread never waits for itself.
void wait_for_other_threads(std::uint64_t mask) {
  for (const Lane& lane : lanes) {
    poll_until([&] { return ((lane.counts - own_counts(lane)) & mask) == 0; });
  }
}

}  // namespace

Pass::Pass() { count_in(kInside + kWorking); }
Pass::~Pass() { count_out(kInside + kWorking); }

Rest::Rest() { count_out(kWorking); }
Rest::~Rest() { count_in(kWorking); }

bool this_thread_is_inside() { return me.counts != 0; }

void wait_for_other_threads_to_leave() { wait_for_other_threads(~kWorkingMask); }

void pause_work() {
  paused = true;
  wait_for_other_threads(kWorkingMask);
}

void resume() { paused = false; }

void forget_other_threads() {
  for (Lane& lane : lanes) {
    lane.counts = own_counts(lane);
  }
}

}  // namespace p11emu::gate
