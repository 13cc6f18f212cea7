#include "emulator/request.h"

#include <algorithm>

namespace p11emu {
namespace {

// Single read and write cycles in place of bursts (Gutmann, section 5.1).
constexpr double kPioShare = 0.25;

std::uint64_t bursts(const BusProfile& bus, ByteCount size) {
  if (size.empty()) {
    return 0;
  }
  return bus.fifo_depth ? (size.count() - 1) / bus.fifo_depth->count() + 1 : 1;
}

Duration transfer(const BusProfile& bus, Buffer buffer) {
  const ByteRate rate =
      bus.bandwidth * (1 - bus.background_load) * (bus.mode == BusMode::kPio ? kPioShare : 1);
  const std::uint64_t count = bursts(bus, buffer.size);
  const bool misaligned = buffer.offset % bus.width.count() != 0;
  const ByteCount moved = buffer.size + (misaligned ? bus.width * count : ByteCount());
  return bus.burst_overhead * static_cast<double>(count) + moved / rate;
}

// Data that fits the FIFO is moved and then processed; longer data overlaps the two.
Duration pipeline(const BusProfile& bus, Duration moving, Duration computing, ByteCount in) {
  const double not_overlapped = bus.fifo_depth && in > *bus.fifo_depth ? *bus.fifo_depth / in : 1;
  return std::max(moving, computing) + std::min(moving, computing) * not_overlapped;
}

}  // namespace

PricedRequest price(const Profile& profile, const Request& request) {
  PricedRequest priced{request};
  priced.copying = profile.driver.copies *
                   ((request.in.size + request.out.size) / profile.driver.copy_bandwidth);
  priced.bus = transfer(profile.bus, request.in) + transfer(profile.bus, request.out);
  priced.stream = pipeline(profile.bus, priced.bus, request.compute, request.in.size);
  priced.service = std::max(
      Duration::zero(), profile.device.setup + request.per_op + priced.stream + request.correction);
  return priced;
}

}  // namespace p11emu
