#include "clients/papers/lab.h"

#include <future>

#include "emulator/config/profile_reader.h"

namespace p11emu::clients {

Lab::Lab() {
  module_.emplace(own_module_path());
  token_info_ = module_->initialised_tokens().at(0);
  session_.emplace(*module_, token_info_.slot);
  keys_.emplace(*session_, token_info_);
}

const Trace& Lab::record(const Step& step, std::uint64_t times) {
  return record(Steps{{step, times}});
}

const Trace& Lab::record(std::string_view workload, const Parameters& parameters) {
  const std::vector<Workload> cases = load_workload(workload, parameters);
  Steps steps;
  for (const auto& [step, times] : cases.front().steps) {
    steps.emplace_back(step, times);
  }
  return record(steps);
}

const Trace& Lab::record(const Steps& steps) {
  std::unique_ptr<Trace>& trace = traces_[steps];
  if (trace) {
    return *trace;
  }
  std::vector<Performance> all;
  for (const auto& [step, times] : steps) {
    all.push_back(repeated(prepare_on_module(step, *keys_, buffers_), times));
  }
  // A thread of its own sets these calls apart from those that made the keys.
  std::async(std::launch::async, [&all] {
    for (const Performance& perform : all) {
      perform();
    }
  }).get();
  trace = std::make_unique<Trace>(trace_file_);
  if (!trace->index().flaws.empty()) {
    throw BadTrace(trace_file_, trace->index().flaws.front() + " (see TMPDIR)");
  }
  trace->keep_last_thread();
  return *trace;
}

Prediction replay_on(std::string_view profile, const Trace& trace,
                     const std::vector<Override>& changes) {
  return replay(trace, {load_profile(profile, {}, changes)});
}

Duration time_on(std::string_view profile, const Trace& trace,
                 const std::vector<Override>& changes) {
  return replay_on(profile, trace, changes).spent.total();
}

}  // namespace p11emu::clients
