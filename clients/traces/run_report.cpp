#include "clients/traces/run_report.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <optional>
#include <string>

#include "clients/module/module.h"
#include "clients/module/token_folders.h"
#include "clients/traces/summary.h"
#include "clients/traces/wording.h"
#include "emulator/replay/pacing/readings.h"
#include "emulator/trace/open_file.h"

namespace p11emu::clients {
namespace {

// Advice takes several replays, which nobody should have to wait for unasked.
constexpr std::uint64_t kMostCallsToAdviseOn = 2'000'000;

// The kernel refuses a read lease on a file that any process has open for writing.
bool is_still_recorded(const std::filesystem::path& trace) {
  const OpenFile file(trace, O_RDONLY);
  // A writer that comes meanwhile signals us, by default with the deadly SIGIO.
  fcntl(file.descriptor(), F_SETSIG, SIGURG);
  return fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

// What only a replay on the profile can tell.
void add_replay(const Trace& trace, const Settings& settings, Report& report) {
  const Scenario scenario{.profile = settings.profile,
                          .coalesce = settings.coalesce,
                          .pacing = readings_of(trace).likeliest};
  const Prediction baseline = replay(trace, scenario);
  const bool names_unpriced = settings.profile.has_device() && !baseline.unpriced.empty();
  report.facts.push_back(
      {{"unpriced", "No price for"}, names_unpriced ? unpriced_names(baseline.unpriced) : Cell()});
  report.facts.push_back(
      assumed_fact(assumed_share(trace, scenario, baseline), "Device's time assumed"));
  if (names_unpriced) {
    report.notes.push_back(unpriced_note(settings.profile, baseline.unpriced));
  }
  if (trace.index().calls > kMostCallsToAdviseOn) {
    report.notes.emplace_back("For advice on so many calls, use --trace and 'p11emu predict'.");
  } else {
    report.tables.push_back(
        advice_table(advise(trace, scenario, baseline, kUsualHostRate), baseline));
  }
}

// For a program that looked at the slots and opened no session. It may only have listed them.
std::optional<std::string> missing_token_advice(const TraceIndex& index, bool failed) {
  const auto has_no_token = [](const TracedProcess& process) {
    return !process.token_dir.empty() && token_folders_in(process.token_dir).empty();
  };
  if (std::ranges::all_of(index.processes, has_no_token)) {
    return fmt::format(
        "The program found no token, because there is none in {}. Make one with 'p11emu token "
        "init --label NAME', or set P11EMU_TOKEN_DIR to the folder that has yours.",
        index.processes.front().token_dir);
  }
  if (failed) {
    return "The program failed without opening a session, so it may not have found its token. "
           "'p11emu token list' shows the tokens' labels and slots.";
  }
  return std::nullopt;
}

}  // namespace

Report run_report(const std::filesystem::path& trace, const Settings& settings,
                  const RunOutcome& outcome) {
  const bool goes_on = is_still_recorded(trace);
  const Recording recording = open_recording(trace);
  const TraceIndex& index = recording.trace->index();
  TraceSummary summary = summarise(recording);
  Report& report = summary.report;
  if (outcome.requests > summary.requests) {
    report.notes.push_back(fmt::format(
        "Calls are missing: the device served {} requests, and the trace has {}. Worker processes "
        "need P11EMU_TRACE (in nginx, add \"env P11EMU_TRACE;\"). Or another program shared the "
        "device, or one was killed in a call.",
        outcome.requests, summary.requests));
  }
  if (goes_on) {
    report.notes.emplace_back(
        "Calls are missing: a process is still recording. Keep a server in the foreground (in "
        "nginx, add \"daemon off;\").");
  }

  std::optional<std::string> problem;
  if (index.calls > 0) {
    add_replay(*recording.trace, settings, report);
    problem = summary.found_no_token ? missing_token_advice(index, outcome.failed) : std::nullopt;
  } else if (outcome.requests == 0 && index.flaws.empty()) {
    problem = fmt::format(
        "The program did not use p11emu. Have it load {}, which it finds in $P11EMU_MODULE.",
        own_module_path().string());
  }
  if (problem) {
    report.verdict = {Tone::kUnsure, *problem};
  } else if (report.verdict && outcome.strikes > summary.injected_errors) {
    // A stall that ends well leaves no mark in the trace.
    report.verdict->text +=
        fmt::format(" Faults struck {} in all, counting stalls.", calls_text(outcome.strikes));
  }
  report.facts.insert(report.facts.end(),
                      {{{"strikes", outcome.strikes > 0 ? "Calls struck" : ""},
                        settings.profile.has_device() ? outcome.strikes : Cell()},
                       {{"problem", ""}, or_empty(problem)}});
  return std::move(report);
}

}  // namespace p11emu::clients
