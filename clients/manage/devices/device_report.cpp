#include "clients/manage/devices/device_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/manage/devices/device_choice.h"
#include "common/text/phrases.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

Share busy_share(const DeviceSnapshot& device, std::size_t kind) {
  return {device.load.busy_engines.at(kind) / device.engines[kind].count /
          static_cast<double>(device.units_out.size())};
}

Table engine_table(const DeviceSnapshot& device) {
  Table table{{"engines", "Engines"},
              {{"engine", "kind"}, {"count", "count"}, {"utilisation", "busy"}}};
  for (std::size_t kind = 0; kind < device.engines.size(); ++kind) {
    const EngineKind& engines = device.engines[kind];
    table.rows.push_back({engines.name, std::uint64_t{engines.count * device.units_out.size()},
                          busy_share(device, kind)});
  }
  return table;
}

Table unit_table(const DeviceSnapshot& device) {
  std::uint32_t engines = 0;
  for (const EngineKind& kind : device.engines) {
    engines += kind.count;
  }
  // Of a single unit, it would only repeat the facts.
  Table table{.name = {"units", device.units_out.size() > 1 ? "Units" : ""}};
  for (std::size_t unit = 0; unit < device.units_out.size(); ++unit) {
    const Load::Unit& load = device.load.units.at(unit);
    table.add_row({{{"unit", "unit"}, std::uint64_t{unit + 1}},
                   {{"condition", "condition"},
                    device.units_out[unit] ? "out" : condition_name(device.condition)},
                   {{"requests_per_second", "requests a second"}, load.requests_per_second},
                   {{"utilisation", "busy"}, Share{load.busy_engines / engines}},
                   {{"in_flight", "in flight"}, std::uint64_t{load.in_flight}}});
  }
  return table;
}

Table process_table(const DeviceSnapshot& device) {
  Table table{{"processes", "Processes"},
              {{"pid", "pid"},
               {"name", "name"},
               {"sessions", "sessions"},
               {"requests", "requests"},
               {"overruns", "overruns"}}};
  for (const DeviceSnapshot::Process& process : device.processes) {
    table.rows.push_back({static_cast<std::uint64_t>(process.id), process.name,
                          std::uint64_t{process.sessions}, process.requests, process.overruns});
  }
  return table;
}

std::string activity_sentence(const DeviceSnapshot& device) {
  const Load& load = device.load;
  if (device.condition != Condition::kReady) {
    return fmt::format("The device is {}.", condition_name(device.condition));
  }
  if (load.requests_per_second == 0 && load.in_service == 0 && load.waiting == 0) {
    return "The device is idle.";
  }
  double busiest = 0;
  for (std::size_t kind = 0; kind < device.engines.size(); ++kind) {
    busiest = std::max(busiest, busy_share(device, kind).fraction);
  }
  const std::string rate = cell_text(load.requests_per_second);
  return fmt::format("The device serves {} request{} a second, and its {}engines are {} busy.",
                     rate, rate == "1" ? "" : "s", device.engines.size() > 1 ? "busiest " : "",
                     cell_text(Share{busiest}));
}

std::string load_answer(const DeviceSnapshot& device) {
  std::string answer = activity_sentence(device);
  const auto add = [&](std::uint64_t count, const char* one, const char* several) {
    answer += count == 0 ? "" : " " + counted(count, one, several) + ".";
  };
  add(device.load.waiting, "request is waiting", "requests are waiting");
  if (device.units_out.size() > 1) {
    add(std::ranges::count(device.units_out, true), "unit is out", "units are out");
  }
  add(device.armed_faults, "fault is armed", "faults are armed");
  return answer;
}

}  // namespace

Report device_report(const DeviceSnapshot& device) {
  std::uint64_t sessions = 0;
  for (const DeviceSnapshot::Process& process : device.processes) {
    sessions += process.sessions;
  }
  const Load& load = device.load;
  const auto latency = [&](Duration Load::Latency::*figure) {
    return load.latency ? Cell((*load.latency).*figure) : Cell();
  };
  return {.name = {"top", on_one_line(device.profile_name)},
          .facts = {{{"profile", ""}, device.profile_name},
                    {{"condition", "Condition"}, condition_name(device.condition)},
                    {{"uptime_seconds", ""}, device.uptime},
                    {{"window_seconds", ""}, load.window},
                    {{"requests_per_second", "Requests a second"}, load.requests_per_second},
                    {{"bus_utilisation", "Bus busy"}, Share{load.bus_utilisation}},
                    {{"queue_length", "Queue length"}, std::uint64_t{load.waiting}},
                    {{"in_service", "In service"}, std::uint64_t{load.in_service}},
                    {{"sessions", "Sessions"}, sessions},
                    // Scripts may read it. A process that has ended holds no session.
                    {{"lingering_sessions", ""}, std::uint64_t{0}},
                    {{"max_sessions", "Session limit"},
                     or_empty(std::optional<std::uint64_t>(device.max_sessions))},
                    {{"total_requests", "Requests"}, device.requests},
                    {{"overruns", "Overruns"}, device.overruns},
                    {{"armed_faults", "Faults armed"}, device.armed_faults},
                    {{"strikes", "Calls struck"}, device.strikes},
                    {{"p50_seconds", "Latency, median"}, latency(&Load::Latency::median)},
                    {{"p99_seconds", "Latency, p99"}, latency(&Load::Latency::p99)},
                    {{"longest_seconds", "Latency, longest"}, latency(&Load::Latency::longest)}},
          .tables = {engine_table(device), process_table(device), unit_table(device)},
          .findings = {load_answer(device)}};
}

}  // namespace p11emu::clients
