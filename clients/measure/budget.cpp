#include "clients/measure/budget.h"

#include <algorithm>
#include <atomic>
#include <csignal>

namespace p11emu::clients {
namespace {

std::atomic<bool> interrupted = false;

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
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool was_interrupted() { return interrupted; }

}  // namespace p11emu::clients
