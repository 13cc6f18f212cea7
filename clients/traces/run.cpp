#include "clients/traces/run.h"

#include <unistd.h>

#include "clients/module/module.h"
#include "clients/process/program.h"
#include "clients/process/scratch_folder.h"
#include "clients/traces/fresh_trace.h"
#include "clients/traces/p11_kit_config.h"
#include "clients/traces/program_settings.h"
#include "clients/traces/run_report.h"
#include "common/text/text.h"
#include "emulator/config/settings.h"
#include "emulator/shared/attachment.h"
#include "emulator/trace/trace_writer.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;

// The child may change its folder, so every path is made absolute.
Environment::Variables variables_for(const Settings& settings, const fs::path& trace) {
  Environment::Variables variables = module_variables();
  variables["P11EMU_PROFILE"] = profile_setting(settings.profile.name);
  variables["P11EMU_TOKEN_DIR"] = settings.token_dir;
  variables["P11EMU_TRACE"] = fs::absolute(trace);
  if (settings.backend) {
    variables["P11EMU_BACKEND"] = *settings.backend;
  }
  return variables;
}

// The device's counters since it started.
RunOutcome counts_so_far(std::optional<Attachment>& device) {
  if (!device) {
    return {};
  }
  const DeviceSnapshot snapshot = device->snapshot(device->clock().now(), std::chrono::seconds(1));
  return {.requests = snapshot.requests, .strikes = snapshot.strikes};
}

}  // namespace

int run_program(const RunRequest& request, const Output& output) {
  const Settings settings = read_settings();
  const ChildRunner runner;
  std::optional<P11KitConfig> p11_kit;
  if (request.p11_kit) {
    p11_kit.emplace(own_module_path());
  }
  const ScratchFolder scratch;
  const fs::path trace = request.trace.value_or(settings.trace.value_or(scratch.path() / "trace"));
  std::optional<FreshTrace> fresh;
  if (request.trace) {
    fresh.emplace(trace);
  } else {
    // A file that the settings name is added to, as it is without this command.
    const TraceFile checked(trace);
  }
  const Environment environment(variables_for(settings, trace));

  // Keeps the device, with its faults' counters, running between the processes of a script.
  RealClock clock;
  std::optional<Attachment> device;
  if (settings.profile.has_device()) {
    device.emplace(settings.token_dir, settings.profile, clock);
  }
  const RunOutcome before = counts_so_far(device);
  const ChildRunner::Ending ending = runner.run(request.command);
  const RunOutcome after = counts_so_far(device);
  device.reset();
  if (fresh && ending.started) {
    fresh->drop_the_old();
  }

  try {
    if (ending.started) {
      // Standard output is the program's.
      dup2(STDERR_FILENO, STDOUT_FILENO);
      output.write(run_report(trace, settings,
                              {.failed = ending.status != 0,
                               .requests = after.requests - before.requests,
                               .strikes = after.strikes - before.strikes}));
    }
  } catch (const std::exception& error) {
    // Not fmt::print, which throws if this fails too: the program's status must get through.
    std::fprintf(stderr, "p11emu: no summary: %s\n", on_one_line(error.what()).c_str());
  }
  return ending.status;
}

}  // namespace p11emu::clients
