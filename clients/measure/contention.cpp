#include "clients/measure/contention.h"

#include <fstream>

namespace p11emu::clients {

Duration time_queued_for_processor() {
  double running = 0;
  double queued = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> queued;
  return Duration(queued);
}

}  // namespace p11emu::clients
