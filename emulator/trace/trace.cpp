#include "emulator/trace/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

namespace p11emu {

void TracedThread::move_by(Duration time) {
  shift += time;
  first_start += time;
  last_end += time;
  if (first_operation_start && last_operation_end) {
    *first_operation_start += time;
    *last_operation_end += time;
  }
}

Trace::Trace(const std::filesystem::path& path)
    : file_(path, O_RDONLY), index_(index_trace(file_, path)) {}

void Trace::keep_last_thread() {
  std::vector<TracedThread>& threads = index_.threads;
  if (!threads.empty()) {
    threads.erase(threads.begin(), threads.end() - 1);
    index_.calls = threads.back().calls;
    index_.last_end = threads.back().last_end;
  }
}

void Trace::keep_users_of(const std::filesystem::path& token_dir) {
  const auto normal = [](const std::filesystem::path& folder) {
    return (folder / "").lexically_normal();
  };
  const std::filesystem::path wanted = normal(absolute(token_dir));
  std::erase_if(index_.threads, [&](const TracedThread& thread) {
    return normal(index_.processes[thread.process].token_dir) != wanted;
  });
  const Duration skipped =
      index_.threads.empty() ? Duration() : index_.threads.front().first_start.time_since_epoch();
  index_.calls = 0;
  index_.last_end = {};
  for (TracedThread& thread : index_.threads) {
    thread.move_by(-skipped);
    index_.calls += thread.calls;
    index_.last_end = std::max(index_.last_end, thread.last_end);
  }
}

void Trace::for_each_call(
    const std::function<void(const TracedThread&, const TracedCall&)>& visit) const {
  struct Reading {
    Reading(const Trace& trace, const TracedThread& of) : thread(of), cursor(trace, of) {}

    const TracedThread& thread;
    CallCursor cursor;
    TracedCall call;
  };
  // By the start of each one's next call. A thread is opened only when its turn has come.
  std::multimap<Instant, Reading> open;
  auto unopened = index_.threads.begin();
  while (unopened != index_.threads.end() || !open.empty()) {
    if (unopened != index_.threads.end() &&
        (open.empty() || unopened->first_start < open.begin()->first)) {
      Reading& reading = open.emplace(std::piecewise_construct, std::tuple(unopened->first_start),
                                      std::tie(*this, *unopened))
                             ->second;
      reading.cursor.next(reading.call);
      ++unopened;
    }
    auto earliest = open.extract(open.begin());
    Reading& reading = earliest.mapped();
    visit(reading.thread, reading.call);
    if (reading.cursor.next(reading.call)) {
      earliest.key() = reading.call.start;
      open.insert(std::move(earliest));
    }
  }
}

bool CallCursor::next(TracedCall& call) {
  while (!unread_.empty() || next_extent_ < thread_.extents.size()) {
    if (unread_.empty()) {
      const auto [offset, size] = thread_.extents[next_extent_++];
      buffer_.resize(size);
      if (pread(trace_.file_.descriptor(), buffer_.data(), size, static_cast<off_t>(offset)) !=
          std::ssize(buffer_)) {
        throw BadRecord();
      }
      unread_ = buffer_;
    }
    const Record record = take_record(unread_);
    if (record.type == RecordType::kCall) {
      decoder_.decode_call(record, call);
      if (trace_.change_) [[unlikely]] {
        trace_.change_(call);
      }
      return true;
    }
    if (record.type == RecordType::kAlgorithm) {
      decoder_.learn_algorithm(record);
    } else if (record.type == RecordType::kBatched) {
      decoder_.decode_batched(record);
    } else if (record.type == RecordType::kRule) {
      decoder_.learn_rule(record);
    } else {
      decoder_.decode_detail(record);
    }
  }
  return false;
}

}  // namespace p11emu
