#include <fmt/core.h>
#include <unistd.h>

#include <memory>
#include <utility>

#include "clients/cli/commands/commands.h"
#include "clients/cli/option_values.h"
#include "clients/manage/devices/device_choice.h"
#include "clients/manage/devices/device_report.h"
#include "clients/manage/devices/live_screen.h"
#include "clients/report/formats.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

constexpr Duration kLongestInterval = std::chrono::hours(1);

struct TopSettings {
  DeviceChoice device;
  Duration interval = std::chrono::seconds(1);
};

Duration parse_interval(const std::string& text) {
  const Duration interval = parse_lasting(text);
  if (interval > kLongestInterval) {
    throw UsageError(fmt::format("expected at most an hour, found {}", in_quotes(text)));
  }
  return interval;
}

// A screen does not scroll, so the answer is not repeated at its end.
std::string screen_text(Report report) {
  const std::string answer = std::exchange(report.findings, {}).front();
  return answer + "\n\n" + render_table(report);
}

void watch_live(const DeviceAddress& address, Duration interval) {
  const LiveScreen screen;
  do {
    const auto device = look_at(address, interval);
    screen.show(fmt::format("{}\nPress q to quit.",
                            device ? screen_text(device_report(*device))
                                   : "The device has stopped. Waiting for a process to start it."));
  } while (screen.wait(interval));
}

int top(const TopSettings& settings, const Output& output) {
  const DeviceAddress address = find_running_device(settings.device);
  if (isatty(STDOUT_FILENO) != 0 && output.format() == Format::kTable) {
    watch_live(address, settings.interval);
  } else if (const auto device = look_at(address, settings.interval)) {
    output.write(device_report(*device));
  } else {
    throw std::runtime_error("the device has just stopped");
  }
  return kExitSuccess;
}

}  // namespace

Command top_command() {
  const auto settings = std::make_shared<TopSettings>();
  std::vector<Option> options = device_options(settings->device);
  options.push_back(
      {"--interval", "TIME",
       "Update this often, and average the rates over this time (default: 1s)",
       [settings](const std::string& time) { settings->interval = parse_interval(time); }});
  return {.name = "top",
          .summary = "Watch the load on a running device, or print one snapshot of it",
          .example = "p11emu top --format json",
          .options = options,
          .run = [settings](const Output& output) { return top(*settings, output); }};
}

}  // namespace p11emu::clients
