#include "emulator/device/schedule.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace p11emu {

Instant Schedule::book(const Profile& profile, const Stage& stage, Instant start) {
  if (!stage.request) {
    return start + stage.host_compute;
  }
  const Instant sent = start + profile.driver.request + stage.request->copying;
  return std::max(book_request(profile, *stage.request, sent), sent + stage.host_compute);
}

Instant Schedule::book_request(const Profile& profile, const PricedRequest& request, Instant sent) {
  const DeviceProfile& device = profile.device;
  const Duration one_way = profile.bus.round_trip / 2;
  Instant arrival = sent + one_way;

  QueueSlot* slot = device.queue_depth ? &queue_slot_for(arrival, *device.queue_depth) : nullptr;
  if (slot != nullptr) {
    arrival = std::max(arrival, slot->returns);
  }
  if (device.arrival_interval > Duration::zero()) {
    arrival = std::max(arrival, next_arrival_allowed_);
    next_arrival_allowed_ = arrival + device.arrival_interval;
  }

  const Duration service = request.service * draw_jitter(device.jitter);
  // A correction or jitter can make the service shorter than its own transfers.
  bus_free_ = std::max(bus_free_, arrival) + std::min(request.bus, service);
  const auto engines =
      std::span(engine_free_[request.engine]).first(profile.engines[request.engine].count);
  Instant& engine = *std::ranges::min_element(engines);
  engine = std::max(std::max(engine, arrival) + service, bus_free_);

  const Instant returns = engine + one_way;
  ++requests_;
  if (slot != nullptr) {
    *slot = {returns, requests_};
  }
  return returns;
}

// A slot that is free by `arrival`, or else that of the oldest request in flight.
Schedule::QueueSlot& Schedule::queue_slot_for(Instant arrival, std::uint32_t depth) {
  const auto slots = std::span(queue_).first(depth);
  const auto free =
      std::ranges::find_if(slots, [&](const QueueSlot& slot) { return slot.returns <= arrival; });
  return free != slots.end() ? *free : *std::ranges::min_element(slots, {}, &QueueSlot::order);
}

// Log-normal with a mean of 1: never negative, and skewed to the slow side as latencies are.
double Schedule::draw_jitter(double relative_deviation) {
  if (relative_deviation == 0) {
    return 1;
  }
  const double variance = std::log1p(relative_deviation * relative_deviation);
  return std::lognormal_distribution<>(-variance / 2, std::sqrt(variance))(random_);
}

}  // namespace p11emu
