#include "provider/abi/gate.h"

#include <array>
#include <chrono>
#include <thread>

#include "provider/interface/no_cancellation.h"

namespace p11emu::gate {
namespace {

constexpr std::uint64_t kWorkingMask = kInside - 1;

struct alignas(64) Lane {
  std::atomic<std::uint64_t> counts;
};

constinit std::array<Lane, 64> lanes{};
constinit std::atomic<unsigned> next_lane{0};
constinit thread_local Thread me;

template <class Condition>
void poll_until(Condition done) {
  const NoCancellation uncancelled;
  while (!done()) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

// A wrapped module may fork in the middle of a call, so a thread never waits for itself.
void wait_for_other_threads(std::uint64_t mask) {
  for (const Lane& lane : lanes) {
    poll_until([&] { return ((lane.counts - me.share_of(lane.counts)) & mask) == 0; });
  }
}

}  // namespace

Thread& Thread::current() {
  if (me.lane_ == nullptr) [[unlikely]] {
    me.lane_ = &lanes[next_lane++ % lanes.size()].counts;
  }
  return me;
}

void Thread::sit_out_pause() {
  do {
    *lane_ -= kWorking;
    poll_until([] { return !paused; });
    *lane_ += kWorking;
  } while (paused);
}

bool this_thread_is_inside() { return me.is_inside(); }

void wait_for_other_threads_to_leave() { wait_for_other_threads(~kWorkingMask); }

void pause_work() {
  Thread::paused = true;
  wait_for_other_threads(kWorkingMask);
}

void resume() { Thread::paused = false; }

void forget_other_threads() {
  for (Lane& lane : lanes) {
    lane.counts = me.share_of(lane.counts);
  }
}

}  // namespace p11emu::gate
