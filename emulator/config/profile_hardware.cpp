// `[driver]`, `[bus]`, `[device]` and `[engines]`.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "emulator/config/profile_sections.h"

namespace p11emu {
namespace {

using Value = const TomlValue&;

Duration time(Value value) { return value.quantity(parse_duration); }
ByteRate rate(Value value) { return value.quantity(parse_byte_rate); }

ByteCount size(Value value) {
  const ByteCount bytes = value.quantity(parse_size_with_unit);
  if (bytes.empty()) {
    value.expected("a size of 1B or more");
  }
  return bytes;
}

ByteCount bus_width(Value value) {
  const ByteCount width = size(value);
  if (!std::has_single_bit(width.count()) || width.count() > kWidestBus) {
    value.expected(fmt::format("a power of two up to {}B", kWidestBus));
  }
  return width;
}

Duration timeout(Value value) {
  if (time(value) == Duration::zero()) {
    value.expected("a time above zero");
  }
  return time(value);
}

std::uint32_t count(Value value, std::uint32_t most) {
  return static_cast<std::uint32_t>(value.integer(1, most));
}

}  // namespace

void read_driver(Value table, DriverProfile& driver) {
  table.read({
      {"call", [&](Value v) { driver.call = time(v); }},
      {"request", [&](Value v) { driver.request = time(v); }},
      {"copies", [&](Value v) { driver.copies = v.number(0, 100); }},
      {"copy_bandwidth", [&](Value v) { driver.copy_bandwidth = rate(v); }},
      {"max_request", [&](Value v) { driver.max_request = size(v); }},
      {"init",
       [&](Value v) {
         driver.init = InitMode(v.choice({"deferred", "request"}));
       }},
  });
}

void read_bus(Value table, BusProfile& bus) {
  table.read({
      {"bandwidth", [&](Value v) { bus.bandwidth = rate(v); }},
      {"fifo_depth", [&](Value v) { bus.fifo_depth = size(v); }},
      {"burst_overhead", [&](Value v) { bus.burst_overhead = time(v); }},
      {"width", [&](Value v) { bus.width = bus_width(v); }},
      {"mode",
       [&](Value v) {
         bus.mode = BusMode(v.choice({"dma", "pio"}));
       }},
      {"background_load", [&](Value v) { bus.background_load = v.number(0, 0.999); }},
      {"round_trip", [&](Value v) { bus.round_trip = time(v); }},
  });
}

void read_device(Value table, DeviceProfile& device) {
  const auto dual = [](Value v) {
    return DualMode(v.choice({"two-pass", "serial", "parallel", "encrypt-then-hash"}));
  };
  table.read({
      {"setup", [&](Value v) { device.setup = time(v); }},
      {"dual", [&](Value v) { device.dual = dual(v); }},
      {"multipart", [&](Value v) { device.multipart = v.flag(); }},
      {"queue_depth", [&](Value v) { device.queue_depth = count(v, kMaxQueueDepth); }},
      {"max_sessions", [&](Value v) { device.max_sessions = count(v, kMaxSessions); }},
      {"idle_timeout", [&](Value v) { device.idle_timeout = timeout(v); }},
      {"rate_limit",
       [&](Value v) { device.arrival_interval = v.quantity(parse_rate_as_interval); }},
      {"jitter", [&](Value v) { device.jitter = v.number(0, 2); }},
      {"seed", [&](Value v) { device.seed = v.integer(0, INT64_MAX); }},
  });
}

void read_engines(Value table, std::vector<EngineKind>& engines) {
  for (Value member : table.members()) {
    const EngineKind kind{canonical(member.key()), count(member, kMaxEnginesOfAKind)};
    if (kind.name == "host") {
      member.fail("\"host\" means no engine at all; expected another name");
    }
    if (const auto known = std::ranges::find(engines, kind.name, &EngineKind::name);
        known != engines.end()) {
      *known = kind;
    } else if (engines.size() < kMaxEngineKinds) {
      engines.push_back(kind);
    } else {
      member.fail(fmt::format("expected at most {} kinds of engine", kMaxEngineKinds));
    }
  }
}

}  // namespace p11emu
