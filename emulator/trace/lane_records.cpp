// The records of processes, threads and waits.
#include "emulator/trace/record_coding.h"

namespace p11emu {
namespace {

using coding::BodyReader;
using coding::close_record;
using coding::kRecordHead;
using coding::nanoseconds;
using coding::put_number;
using coding::put_text;

// The bits of a process's flags.
constexpr std::uint64_t kDelayOff = 1 << 0;
constexpr std::uint64_t kHasEvidence = 1 << 1;
constexpr std::uint64_t kNeverInitialised = 1 << 2;
constexpr std::uint64_t kWrapsModule = 1 << 3;
constexpr std::uint64_t kHasWaits = 1 << 4;
constexpr std::size_t kLongestPath = 1024;
constexpr double kPartsOfACore = 1000;

}  // namespace

std::uint8_t* RecordEncoder::put(const TracedProcess& process, std::uint8_t* out) {
  std::uint8_t* end = out + kRecordHead;
  for (const std::uint64_t number :
       {process.id, process.parent_id, static_cast<std::uint64_t>(process.has_device)}) {
    end = put_number(number, end);
  }
  for (const std::string* text : {&process.name, &process.profile, &process.boot}) {
    end = put_text(*text, end);
  }
  const std::uint64_t flags =
      (process.delay_off ? kDelayOff : 0) | (process.has_evidence ? kHasEvidence : 0) |
      (process.never_initialised ? kNeverInitialised : 0) |
      (process.wraps_module ? kWrapsModule : 0) | (process.has_waits ? kHasWaits : 0);
  end = put_number(flags, put_number(process.started, end));
  end = put_text(process.token_dir, end, kLongestPath);
  end = put_number(static_cast<std::uint64_t>(process.cores * kPartsOfACore), end);
  return close_record(RecordType::kProcess, out, end);
}

std::uint8_t* RecordEncoder::put(const ThreadRecord& thread, std::uint8_t* out) {
  *this = {};
  std::uint8_t* end = put_number(thread.id, put_number(thread.process_lane, out + kRecordHead));
  return close_record(RecordType::kThread, out, put_number(thread.newest_id, end));
}

std::uint8_t* RecordEncoder::put(const WaitRecord& wait, std::uint8_t* out) {
  std::uint8_t* end = put_number(number_of(wait.function), out + kRecordHead);
  return close_record(RecordType::kWait, out,
                      put_number(nanoseconds(wait.since.time_since_epoch()), end));
}

TracedProcess decode_process(const Record& record) {
  BodyReader body(record.body);
  TracedProcess process{body.number(), body.number(), body.number() != 0,   body.text(),
                        body.text(),   body.text(),   body.number_or_zero()};
  const std::uint64_t flags = body.number_or_zero();
  process.delay_off = (flags & kDelayOff) != 0;
  process.has_evidence = (flags & kHasEvidence) != 0;
  process.never_initialised = (flags & kNeverInitialised) != 0;
  process.wraps_module = (flags & kWrapsModule) != 0;
  process.has_waits = (flags & kHasWaits) != 0;
  process.token_dir = body.take(body.number_or_zero());
  process.cores = static_cast<double>(body.number_or_zero()) / kPartsOfACore;
  return process;
}

ThreadRecord decode_thread(const Record& record) {
  BodyReader body(record.body);
  return {body.number(), static_cast<std::uint32_t>(body.number(UINT32_MAX)),
          static_cast<std::uint32_t>(body.number_or_zero())};
}

WaitRecord decode_wait(const Record& record) {
  BodyReader body(record.body);
  return {static_cast<Function>(body.number(kFunctionNumbers - 1)),
          Instant(Duration(static_cast<double>(body.number())))};
}

}  // namespace p11emu
