#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "emulator/trace/spool.h"
#include "emulator/trace/trace.h"

namespace p11emu {
namespace {

class Indexer {
 public:
  Indexer(const OpenFile& file, const std::filesystem::path& path) : file_(file), path_(path) {}

  TraceIndex run(const TraceHeader& header) && {
    const std::uint64_t size = file_.size();
    lost_ = header.calls_lost;
    for (std::uint64_t offset = kTraceBlock; offset < size;) {
      offset += read_chunk(offset, size);
    }
    for (const auto& [id, lane] : lanes_) {
      if (lane.wait) {
        index_.open_waits.push_back(*lane.wait);
      }
    }
    std::erase_if(index_.threads, [](const TracedThread& thread) { return thread.calls == 0; });
    put_on_one_clock();
    std::ranges::stable_sort(index_.threads, {}, &TracedThread::first_start);
    list_flaws(header, size);
    return std::move(index_);
  }

 private:
  struct Lane {
    std::optional<std::size_t> process;
    std::optional<std::size_t> thread;
    CallDecoder decoder;
    std::optional<OpenWait> wait;
    // Times are differences, so nothing after a damaged record can be placed.
    bool broken = false;
  };

  // Returns how far on the next chunk may be.
  std::uint32_t read_chunk(std::uint64_t offset, std::uint64_t file_size) {
    ChunkHeader chunk;
    // A writer that was killed or refused space leaves zeros.
    if (file_.read_at(offset, &chunk, sizeof chunk) < sizeof chunk || chunk.magic == 0) {
      return kTraceBlock;
    }
    if (chunk.magic == ChunkHeader::kMagic && chunk.spool != 0) {
      chunk = fetch_spooled_records(path_, offset, chunk);
      lacks_a_spool_ |= chunk.spool != 0;
    }
    if (chunk.magic != ChunkHeader::kMagic || chunk.size == 0 || chunk.size > kLargestChunk ||
        chunk.size % kTraceBlock != 0 || chunk.used > chunk.size - sizeof chunk) {
      damaged_at_ = damaged_at_.value_or(offset);
      return kTraceBlock;
    }
    const std::uint64_t start = offset + sizeof chunk;
    buffer_.resize(chunk.used);
    buffer_.resize(file_.read_at(start, buffer_.data(), buffer_.size()));

    if (chunk.lane != offset && !lanes_.contains(chunk.lane)) {
      lost_ |= damaged_at_ ? 0 : lost::kTruncated;
      return chunk.size;
    }
    Lane& lane = lanes_[chunk.lane];
    for (std::span<const std::uint8_t> unread = buffer_; !unread.empty() && !lane.broken;) {
      const std::uint64_t position = start + buffer_.size() - unread.size();
      try {
        const std::size_t before = unread.size();
        const Record record = take_record(unread);
        read_record(record, {position, before - unread.size()}, lane);
      } catch (const BadRecord&) {
        lane.broken = true;
        if (start + chunk.used <= file_size) {
          damaged_at_ = damaged_at_.value_or(position);
        }
      }
    }
    return chunk.size;
  }

  void read_record(const Record& record, TracedThread::Extent place, Lane& lane) {
    if (record.type == RecordType::kProcess) {
      index_.processes.push_back(decode_process(record));
      lane.process = index_.processes.size() - 1;
      return;
    }
    if (record.type == RecordType::kThread) {
      const ThreadRecord thread = decode_thread(record);
      const auto owner = lanes_.find(thread.process_lane);
      if (owner == lanes_.end() || !owner->second.process) {
        throw BadRecord();
      }
      lane.thread = index_.threads.size();
      lane.decoder = CallDecoder();
      lane.wait.reset();
      index_.threads.push_back(
          {.process = *owner->second.process, .id = thread.id, .newest_id = thread.newest_id});
      return;
    }
    if (record.type > kLastRecordType) {
      has_unknown_records_ = true;
      return;
    }
    if (!lane.thread) {
      throw BadRecord();
    }
    TracedThread& thread = index_.threads[*lane.thread];
    if (record.type == RecordType::kWait) {
      lane.wait = {thread.process, decode_wait(record)};
    } else if (record.type == RecordType::kCall) {
      lane.wait.reset();
    }
    add_to_thread(record, place, lane.decoder, thread);
  }

  void add_to_thread(const Record& record, TracedThread::Extent place, CallDecoder& decoder,
                     TracedThread& thread) {
    if (record.type == RecordType::kAlgorithm) {
      has_unknown_algorithms_ |= !decoder.learn_algorithm(record);
    } else if (record.type == RecordType::kBatched) {
      decoder.decode_batched(record);
    } else if (record.type == RecordType::kRule) {
      decoder.learn_rule(record);
    } else if (record.type != RecordType::kCall) {
      decoder.decode_detail(record);
    } else {
      decoder.decode_call(record, call_);
      if (thread.calls++ == 0) {
        thread.first_start = call_.start;
      } else if (const Duration pause = call_.start - thread.last_end;
                 pause >= kShortestTracedWait) {
        const Duration wait = wait_before(call_, thread.last_end, index_.processes[thread.process]);
        thread.waits += wait > Duration::zero() ? 1 : 0;
        thread.busy_pauses += pause - wait - call_.stalled >= kShortestTracedWait ? 1 : 0;
      }
      thread.was_stalled |= call_.stalled > Duration::zero();
      if (call_.completes_operation()) {
        if (thread.operations++ == 0) {
          thread.first_operation_start = call_.start;
        }
        thread.last_operation_end = call_.end();
        thread.lowest_session = std::min(thread.lowest_session, call_.call.session);
        thread.highest_session = std::max(thread.highest_session, call_.call.session);
      }
      thread.last_end = call_.end();
      ++index_.calls;
    }
    if (auto& extents = thread.extents;
        !extents.empty() && extents.back().offset + extents.back().size == place.offset) {
      extents.back().size += place.size;
    } else {
      extents.push_back(place);
    }
  }

  // The clock starts afresh at each boot, so a later boot's calls are put after the earlier's.
  void put_on_one_clock() {
    const auto boot_of = [&](const TracedThread& thread) -> const std::string& {
      return index_.processes[thread.process].boot;
    };
    for (auto first = index_.threads.begin(); first != index_.threads.end();) {
      const auto last = std::find_if(first, index_.threads.end(), [&](const TracedThread& thread) {
        return boot_of(thread) != boot_of(*first);
      });
      const std::span same_boot(first, last);
      const Duration shift =
          index_.last_end -
          std::ranges::min_element(same_boot, {}, &TracedThread::first_start)->first_start;
      for (TracedThread& thread : same_boot) {
        thread.move_by(shift);
        index_.last_end = std::max(index_.last_end, thread.last_end);
      }
      first = last;
    }
  }

  void list_flaws(const TraceHeader& header, std::uint64_t size) {
    std::vector<std::string>& flaws = index_.flaws;
    if ((lost_ & lost::kUnrecordedChild) != 0) {
      flaws.emplace_back(
          "lacks the calls of worker processes: they need P11EMU_TRACE (in nginx, add \"env "
          "P11EMU_TRACE;\") and the right to write the file");
    }
    if ((lost_ & lost::kTruncated) != 0) {
      flaws.emplace_back("lost calls: it was truncated while they were recorded");
    } else if ((lost_ & ~lost::kUnrecordedChild) != 0) {
      flaws.emplace_back("lacks calls: the file could not grow while they were recorded");
    } else if (size < header.claimed) {
      flaws.push_back(fmt::format("is truncated: it has {} of {} bytes, and is read up to the cut",
                                  size, header.claimed));
    }
    if (lacks_a_spool_) {
      flaws.emplace_back(
          "may lack the last calls of a busy process that was killed or still runs: to fetch "
          "them, open it once where it was recorded, as that user");
    }
    if (damaged_at_) {
      flaws.push_back(fmt::format("is damaged at byte {}: calls after it are lost", *damaged_at_));
    }
    if (has_unknown_records_) {
      flaws.emplace_back("has records from a newer p11emu, which are left out");
    }
    if (has_unknown_algorithms_) {
      flaws.emplace_back("has algorithms from a newer p11emu, which count as \"default\"");
    }
  }

  const OpenFile& file_;
  const std::filesystem::path& path_;
  TraceIndex index_;
  std::unordered_map<std::uint64_t, Lane> lanes_;
  std::vector<std::uint8_t> buffer_;
  TracedCall call_;
  std::uint32_t lost_ = 0;
  std::optional<std::uint64_t> damaged_at_;
  bool lacks_a_spool_ = false;
  bool has_unknown_records_ = false;
  bool has_unknown_algorithms_ = false;
};

}  // namespace

TraceIndex index_trace(const OpenFile& file, const std::filesystem::path& path) {
  TraceIndex index = Indexer(file, path).run(read_trace_header(file.descriptor(), path));
  collect_orphaned_spools();
  return index;
}

}  // namespace p11emu
