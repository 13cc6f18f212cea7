#include "emulator/queueing/admission.h"

#include <algorithm>
#include <functional>

#include "emulator/judging/judge.h"
#include "emulator/judging/recorded_call.h"

namespace p11emu {
namespace {

bool is_about_traffic(const rules::Rule* rule) {
  return rule->asks_about([](rules::Topic topic) {
    return topic == rules::Topic::kInFlight || topic == rules::Topic::kPerSecond;
  });
}

}  // namespace

SessionAllowance allow_sessions(const rules::Rulebook& rulebook, std::uint32_t wanted) {
  const Call opening{.function = Function::C_OpenSession};
  for (std::uint32_t count = 1; count <= wanted; ++count) {
    const rules::Rule* rule =
        decide_recorded(rulebook, opening, {.sessions = count, .own_sessions = count}).rule;
    if (refuses(rule)) {
      return {count - 1, rule};
    }
  }
  return {wanted};
}

bool throttles(const rules::Rulebook& rulebook) {
  return std::ranges::any_of(rulebook.rules(), is_about_traffic);
}

Throttle::Throttle(const rules::Rulebook& rulebook)
    : rulebook_(rulebook), counter_(std::make_unique<TrafficCounter>(Instant())) {}

const rules::Rule* Throttle::enter(const Call& call, Instant now,
                                   std::optional<RequestTicket>& ticket) {
  const std::function<Traffic()> count = [&] {
    if (!ticket) {
      ticket = counter_->begin(/*owner=*/0, now);
      counter_->set_due(*ticket, Instant::max());
    }
    return ticket->met;
  };
  const rules::Rule* rule =
      decide_recorded(rulebook_, call, {.earlier = Circumstances::Progress(), .traffic = &count})
          .rule;
  // Any other refusal does not depend on the load, and is the caller's to find beforehand.
  if (!refuses(rule) || !is_about_traffic(rule)) {
    return nullptr;
  }
  if (ticket) {
    counter_->take_back(*ticket);
    ticket.reset();
  }
  return rule;
}

void Throttle::leave(std::optional<RequestTicket>& ticket) {
  if (ticket) {
    counter_->end(*ticket);
    ticket.reset();
  }
}

}  // namespace p11emu
