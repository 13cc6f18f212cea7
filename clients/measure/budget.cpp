#include "clients/measure/budget.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>

namespace p11emu::clients {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<std::time_t> interrupted_at = 0;

}  // namespace

Budget::Budget(Clock& clock, Duration length)
    : clock_(&clock), length_(length), deadline_(now() + length) {}

Duration Budget::remaining() const {
  return interrupted ? Duration::zero() : std::max(Duration::zero(), deadline_ - now());
}

Budget Budget::first_of(std::size_t parts) const {
  return {*clock_, remaining() / static_cast<double>(parts)};
}

Budget Budget::less(Duration reserve) const {
  return {*clock_, std::max(Duration::zero(), remaining() - reserve)};
}

void spend_budgets_on_interrupt() {
  struct sigaction action {};
  // A later signal ends the program, but timeout(1) sends its one signal twice.
  action.sa_handler = [](int number) {
    if (!interrupted.exchange(true)) {
      interrupted_at = std::time(nullptr);
    } else if (std::time(nullptr) - interrupted_at > 1) {
      std::signal(number, SIG_DFL);
      std::raise(number);
    }
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool was_interrupted() { return interrupted; }

}  // namespace p11emu::clients
