#include "clients/traces/check/running/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "clients/traces/check/running/token_copy.h"
#include "clients/traces/program_settings.h"
#include "emulator/shared/attachment.h"
#include "emulator/trace/trace_file.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;

void keep_files(const fs::path& stem, const fs::path& trace, const std::string& output) {
  const fs::path log = stem.string() + ".log";
  if (!(std::ofstream(log, std::ios::binary) << output << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + log.string());
  }
  fs::copy_file(trace, stem.string() + ".trace", fs::copy_options::overwrite_existing);
}

}  // namespace

Trials::Trials(std::vector<std::string> command, const fs::path& tokens,
               std::optional<fs::path> keep)
    : command_(std::move(command)), keep_(std::move(keep)) {
  if (std::error_code error; keep_ && !create_directories(*keep_, error) && error) {
    throw std::system_error(error, "cannot make the folder " + keep_->string());
  }
  copy_tokens(tokens, scratch_.path() / "original");
}

Trial Trials::run(const Profile& profile, Duration limit, const std::string& label,
                  std::string name) {
  status_.show(label);
  const fs::path folder = scratch_.path() / std::to_string(++runs_);
  const fs::path trace = folder / "trace";
  Trial trial{.profile = profile_setting(profile.name), .token_dir = folder / "tokens"};
  create_directory(folder);
  copy_tokens(scratch_.path() / "original", trial.token_dir);
  { const TraceFile empty(trace); }

  Environment::Variables variables = module_variables();
  variables.insert({{"P11EMU_PROFILE", trial.profile},
                    {"P11EMU_TOKEN_DIR", trial.token_dir},
                    {"P11EMU_TRACE", trace},
                    {"P11EMU_DELAY", "off"}});
  const Environment environment(std::move(variables));
  // Keeps the device, with its faults' counters, running between the processes of a script.
  RealClock clock;
  std::optional<Attachment> device;
  if (profile.has_device()) {
    device.emplace(trial.token_dir, profile, clock);
  }
  trial.ending = command_.run(limit, [&](Duration elapsed) {
    status_.show(fmt::format("{}, {:.0f} s", label, to_seconds(elapsed)));
  });

  trial.recording = {std::make_unique<Trace>(trace), name};
  if (keep_) {
    std::ranges::replace(name, '/', '_');
    keep_files(*keep_ / name, trace, trial.ending.output);
  }
  std::error_code left_to_the_janitor;
  remove_all(folder, left_to_the_janitor);
  return trial;
}

}  // namespace p11emu::clients
