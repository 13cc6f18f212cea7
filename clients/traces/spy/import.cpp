#include "clients/traces/spy/import.h"

#include <fmt/core.h>

#include <algorithm>

#include "clients/traces/spy/entry_describer.h"
#include "common/text/phrases.h"
#include "emulator/trace/trace_writer.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostThreads = 20000;
constexpr std::chrono::milliseconds kLongestLog = std::chrono::years(10);

class Importer {
 public:
  explicit Importer(const std::filesystem::path& path) : file_(path) {}

  void add(const SpyEntry& entry) {
    if (entry.follows_banner) {
      forget(entry.process);
    }
    if (!entry.function) {
      ++assumptions_["Functions that PKCS#11 3.0 does not have are left out"];
      return;
    }
    if (!entry.result) {
      ++assumptions_
          ["Some calls have no result, as the log is truncated or threads wrote at once; "
           "each of their operations counts as done once"];
    }
    Process& process = processes_.try_emplace(entry.process, assumptions_).first->second;
    TracedCall traced = process.describer.describe(entry, *entry.function);
    interleaves_sessions_ |= process.describer.interleaves_sessions();
    assumes_key_sizes_ |= process.describer.assumes_key_sizes();
    traced.start = time_of(entry);
    lane_of(entry, process).write(traced);
  }

  [[nodiscard]] ImportedLog result(bool calls_overlap) const {
    const bool mixes_threads = !names_threads_ && (calls_overlap || interleaves_sessions_);
    std::vector<std::string> notes = {
        "A spy's log gives only when each call began, to the millisecond. All the time between "
        "calls counts as the application's own, though some was the logged module's."};
    if (!names_threads_) {
      notes.emplace_back(
          mixes_threads ? "The log has several threads, and does not name them."
                        : "The log does not name threads, and shows no sign of more than one.");
    }
    for (const auto& [assumption, calls] : assumptions_) {
      notes.push_back(fmt::format("{} ({}).", assumption, counted(calls, "call")));
    }
    return {notes, mixes_threads, assumes_key_sizes_};
  }

 private:
  struct Process {
    explicit Process(Assumptions& assumptions) : describer(assumptions) {}

    EntryDescriber describer;
    std::uint64_t first_lane = 0;
    std::map<std::uint64_t, TraceLane> lanes;
  };

  void forget(std::uint64_t process) {
    if (const auto ended = processes_.extract(process)) {
      threads_ -= ended.mapped().lanes.size();
    }
  }

  Instant time_of(const SpyEntry& entry) {
    if (entry.time) {
      origin_ = origin_.value_or(*entry.time);
      // The clock may have been set back.
      latest_ = std::clamp(*entry.time - *origin_, latest_, kLongestLog);
    }
    return Instant(latest_);
  }

  TraceLane& lane_of(const SpyEntry& entry, Process& process) {
    const auto [found, is_new] = process.lanes.try_emplace(entry.thread, file_);
    TraceLane& lane = found->second;
    if (is_new) {
      if (++threads_ > kMostThreads) {
        throw std::runtime_error(fmt::format("the log has more than {} threads", kMostThreads));
      }
      names_threads_ = names_threads_ || entry.thread != 0;
      if (process.first_lane == 0) {
        // Without ids, each banner counts as a new process.
        lane.write(TracedProcess{.id = entry.process,
                                 .name = "pkcs11-spy",
                                 .started = entry.process == 0 ? ++unnamed_processes_ : 0});
        process.first_lane = lane.id();
      }
      lane.write(
          ThreadRecord{process.first_lane, static_cast<std::uint32_t>(process.lanes.size())});
    }
    return lane;
  }

  TraceFile file_;
  Assumptions assumptions_;
  std::map<std::uint64_t, Process> processes_;
  std::size_t threads_ = 0;
  std::uint64_t unnamed_processes_ = 0;
  bool names_threads_ = false;
  bool interleaves_sessions_ = false;
  bool assumes_key_sizes_ = false;
  decltype(SpyEntry::time) origin_;
  std::chrono::milliseconds latest_{};
};

}  // namespace

ImportedLog import_spy_log(std::istream& log, const std::filesystem::path& path) {
  Importer importer(path);
  return importer.result(read_spy_log(log, [&](const SpyEntry& entry) { importer.add(entry); }));
}

}  // namespace p11emu::clients
