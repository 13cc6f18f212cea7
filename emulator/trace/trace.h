// Reading a trace. Memory grows with its threads and chunks, not with its calls.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "emulator/trace/layout.h"
#include "emulator/trace/open_file.h"
#include "emulator/trace/records.h"

namespace p11emu {

struct TracedThread {
  struct Extent {
    std::uint64_t offset;
    std::uint64_t size;
  };

  // An index into TraceIndex::processes.
  std::size_t process = 0;
  std::uint32_t id = 0;
  std::uint64_t calls = 0;
  Instant first_start;
  Instant last_end;
  // From the stored times to the trace's.
  Duration shift{};
  // Where its records are in the file.
  std::vector<Extent> extents;
  // The id of the system's newest thread at its first call, or 0. Ids count up, so this tells which
  // threads existed by then.
  std::uint32_t newest_id = 0;

  // These spare most traces a search for pools and arrivals.

  // Calls after a pause that was, or may have been, a wait.
  std::uint64_t waits = 0;
  // Those after as long a time on a processor, which may have been spent spinning.
  std::uint64_t busy_pauses = 0;
  // Whether it ever had to wait for a processor.
  bool was_stalled = false;
  // Of calls that completed one. Empty if there were none.
  std::optional<Instant> first_operation_start{};
  std::optional<Instant> last_operation_end{};
  std::uint64_t operations = 0;
  // Of the sessions in which it completed operations.
  std::uint64_t lowest_session = UINT64_MAX;
  std::uint64_t highest_session = 0;

  // Makes all of its times, and those of its calls, later.
  void move_by(Duration time);
};

// A call that began to wait, and whose return is not in the trace.
struct OpenWait {
  // An index into TraceIndex::processes.
  std::size_t process = 0;
  // Its time is as it was stored.
  WaitRecord wait;
};

// How long the thread waited before the call, having ended the one before at `last_end`. Where the
// trace does not say, any long pause may have been a wait.
inline Duration wait_before(const TracedCall& call, Instant last_end,
                            const TracedProcess& process) {
  constexpr Duration kLongPause = std::chrono::milliseconds(1);
  const Duration wait = process.has_waits ? call.waited : call.start - last_end;
  return wait >= (process.has_waits ? kShortestTracedWait : kLongPause) ? wait : Duration::zero();
}

// Times count from the start of the trace's first call.
struct TraceIndex {
  std::vector<TracedProcess> processes;
  // Those that made a call, in the order of their first.
  std::vector<TracedThread> threads;
  std::vector<OpenWait> open_waits;
  std::uint64_t calls = 0;
  Instant last_end;
  // Why calls are missing or unknown, each as it would follow the file's name.
  std::vector<std::string> flaws;
};

// Reads every record once, and keeps what is whole. Throws BadTrace.
TraceIndex index_trace(const OpenFile& file, const std::filesystem::path& path);

// A trace as it was when it was opened. Any number of threads may read it at once.
class Trace {
 public:
  // Throws BadTrace.
  explicit Trace(const std::filesystem::path& path);

  [[nodiscard]] const TraceIndex& index() const { return index_; }

  // Forgets the calls of all threads but the one that started last.
  void keep_last_thread();
  // Forgets the calls of processes that had another token folder.
  void keep_users_of(const std::filesystem::path& token_dir);

  // From now on, every call passes through `change` as it is read, in any thread.
  void change_calls(std::function<void(TracedCall&)> change) { change_ = std::move(change); }

  // Visits all calls in the order of their starts.
  void for_each_call(
      const std::function<void(const TracedThread&, const TracedCall&)>& visit) const;

 private:
  friend class CallCursor;

  OpenFile file_;
  TraceIndex index_;
  std::function<void(TracedCall&)> change_;
};

// One thread's calls, in order.
class CallCursor {
 public:
  CallCursor(const Trace& trace, const TracedThread& thread)
      : trace_(trace), thread_(thread), decoder_(thread.id, thread.shift) {}
  CallCursor(const CallCursor&) = delete;
  CallCursor& operator=(const CallCursor&) = delete;

  // False after the last. Throws BadRecord if the file was overwritten meanwhile.
  bool next(TracedCall& call);

 private:
  const Trace& trace_;
  const TracedThread& thread_;
  CallDecoder decoder_;
  std::size_t next_extent_ = 0;
  std::vector<std::uint8_t> buffer_;
  std::span<const std::uint8_t> unread_;
};

}  // namespace p11emu
