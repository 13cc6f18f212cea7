#pragma once

#include <pthread.h>

namespace p11emu {

// While it exists, pthread_cancel waits. For system calls that a thread cannot be unwound from:
// those that SQLite makes with its mutexes held, and those in destructors.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace p11emu
