#pragma once

// Counts the threads that are inside the module, so that C_Finalize and fork can wait for them.
// Threads count themselves on separate cache lines: passing takes no lock and does not contend.
namespace p11emu::gate {

// A thread holds one for the length of a call.
class Pass {
 public:
  Pass();
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();
};

// Held within a Pass while the thread only waits for its deadline, which fork need not sit out.
class Rest {
 public:
  Rest();
  Rest(const Rest&) = delete;
  Rest& operator=(const Rest&) = delete;
  ~Rest();
};

bool this_thread_is_inside();
void wait_for_other_threads_to_leave();

// Returns once no other thread is working in the module; none will until resume().
void pause_work();
void resume();
// For a forked child, in which the other threads no longer exist.
void forget_other_threads();

}  // namespace p11emu::gate
