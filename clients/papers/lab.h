#pragma once

#include <map>

#include "clients/bench/protocols/workload.h"
#include "clients/measure/steps/prepare.h"
#include "clients/module/own_settings.h"
#include "clients/module/throwaway_token.h"
#include "clients/process/environment.h"
#include "clients/process/scratch_folder.h"
#include "emulator/config/profile_reader.h"
#include "emulator/replay/replay.h"

namespace p11emu::clients {

// Runs workloads on p11emu's own module with no device, and replays their traces on profiles.
// While it lives, it replaces the process's P11EMU_* settings, and uses a token of its own.
class Lab {
 public:
  Lab();

  // Each different workload is run once, however often it is asked for.
  const Trace& record(const Step& step, std::uint64_t times = 1);
  const Trace& record(std::string_view workload, const Parameters& parameters = {});

  [[nodiscard]] std::size_t recordings() const { return traces_.size(); }

 private:
  using Steps = std::vector<std::pair<Step, std::uint64_t>>;

  const Trace& record(const Steps& steps);

  // In the order in which they must be set up.
  ScratchFolder scratch_;
  std::filesystem::path trace_file_ = scratch_.path() / "trace";
  Environment settings_{only_settings({{"P11EMU_TRACE", trace_file_.string()}})};
  ThrowawayToken token_;
  std::optional<Module> module_;
  Token token_info_{};
  std::optional<Session> session_;
  std::optional<Keys> keys_;
  Buffers buffers_;
  std::map<Steps, std::unique_ptr<Trace>> traces_;
};

Prediction replay_on(std::string_view profile, const Trace& trace,
                     const std::vector<Override>& changes = {});
// The time inside calls.
Duration time_on(std::string_view profile, const Trace& trace,
                 const std::vector<Override>& changes = {});

}  // namespace p11emu::clients
