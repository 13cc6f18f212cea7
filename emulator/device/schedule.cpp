#include "emulator/device/schedule.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace p11emu {

Booking Schedule::book(const Profile& profile, const Stage& stage, Instant start) {
  if (!stage.request) {
    return {.end = start + stage.host_compute};
  }
  const Instant sent = start + profile.driver.request + stage.request->copying;
  Booking booking = book_request(profile, *stage.request, sent);
  booking.end = std::max(booking.end, sent + stage.host_compute);
  return booking;
}

void Schedule::free_from(Instant time) {
  const auto free = [time](Instant& busy_until) { busy_until = std::min(busy_until, time); };
  for (auto& engines : engine_free_) {
    std::ranges::for_each(engines, free);
  }
  std::ranges::for_each(queue_, free, &QueueSlot::returns);
  free(bus_free_);
  free(next_admission_);
}

Booking Schedule::book_request(const Profile& profile, const PricedRequest& request, Instant sent) {
  const DeviceProfile& device = profile.device;
  const Duration one_way = profile.bus.round_trip / 2;
  Booking booking{.arrival = sent + one_way};

  Instant admitted = booking.arrival;
  QueueSlot* slot = device.queue_depth ? &queue_slot_for(admitted, *device.queue_depth) : nullptr;
  if (slot != nullptr) {
    admitted = std::max(admitted, slot->returns);
  }
  if (device.arrival_interval > Duration::zero()) {
    admitted = std::max(admitted, next_admission_);
    next_admission_ = admitted + device.arrival_interval;
  }

  const Duration service = request.service * draw_jitter(device.jitter);
  booking.jitter = service - request.service;
  booking.bus_start = std::max(bus_free_, admitted);
  // A correction or jitter can make the service shorter than its own transfers.
  bus_free_ = booking.bus_finish = booking.bus_start + std::min(request.bus, service);

  const auto engines =
      std::span(engine_free_[request.engine]).first(profile.engines[request.engine].count);
  Instant& engine = *std::ranges::min_element(engines);
  booking.start = std::max(engine, admitted);
  engine = booking.finish = std::max(booking.start + service, bus_free_);
  booking.end = booking.finish + one_way;

  ++requests_;
  if (slot != nullptr) {
    *slot = {booking.end, requests_};
  }
  return booking;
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
