#include "clients/sizing/trace_mix.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "emulator/judging/judge.h"
#include "emulator/queueing/routes.h"
#include "emulator/replay/priced_objects.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostCallsInMix = 200'000;
constexpr int kBitsOfSize = 7;

using Likeness = std::vector<std::uint64_t>;

std::uint64_t rough(std::uint64_t size) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(size)) - kBitsOfSize);
  return size >> dropped << dropped;
}

// Few buses are wider than 16 bytes.
std::uint64_t alignment_of(Buffer buffer) { return std::countr_zero(buffer.offset | 16U); }

void add_likeness(Likeness& likeness, const Call& call) {
  const ObjectCounts visible = call.visible_objects.value_or(ObjectCounts());
  likeness.insert(
      likeness.end(),
      {static_cast<std::uint64_t>(call.function), static_cast<std::uint64_t>(call.kind),
       static_cast<std::uint64_t>(call.outcome), rough((call.in.size + call.extra_in).count()),
       rough(call.out.size.count()), alignment_of(call.in), alignment_of(call.out),
       call.token_object ? 1U : 0U, rough(visible.in_sessions), rough(visible.on_token)});
  for (const Operation& operation : {call.operation, call.second}) {
    likeness.insert(likeness.end(),
                    {operation.algorithm.index(), operation.key_bits,
                     operation.mechanism.value_or(UINT32_MAX), operation.token_key ? 1U : 0U});
  }
}

bool ends_operation(const Call& call) {
  return call.outcome == Outcome::kDone &&
         (call.kind == CallKind::kSingle || call.kind == CallKind::kFinal ||
          call.kind == CallKind::kBatch);
}

class MixMaker {
 public:
  explicit MixMaker(const TraceIndex& index) : index_(index), objects_(index.processes.size()) {}

  void add(const TracedThread& thread, TracedCall traced) {
    objects_[thread.process].note(traced);
    const Call& call = traced.call;
    if (index_.processes[thread.process].never_initialised || runs_without_device(call.function) ||
        (call.kind == CallKind::kManagement && !under_way_.contains(&thread))) {
      ++made_.calls_left_out;
      return;
    }
    Job& job = under_way_[&thread];
    job.calls.push_back({call, std::move(traced.batch)});
    check_size(job.calls.size());
    if (ends_operation(call)) {
      add_job(std::exchange(job, {}));
    }
  }

  TraceMix finish() && {
    for (const auto& [thread, job] : under_way_) {
      made_.calls_left_out += job.calls.size();
    }
    return std::move(made_);
  }

 private:
  void add_job(Job job) {
    Likeness likeness;
    std::size_t calls = 0;
    for (const auto& [call, batch] : job.calls) {
      add_likeness(likeness, call);
      std::ranges::for_each(batch, [&](const Call& each) { add_likeness(likeness, each); });
      calls += 1 + batch.size();
    }
    ++made_.operations;
    const auto [place, is_new] = places_.try_emplace(std::move(likeness), made_.mix.size());
    if (is_new) {
      check_size(calls);
      calls_kept_ += calls;
      made_.mix.push_back(std::move(job));
    } else {
      ++made_.mix[place->second].weight;
    }
  }

  void check_size(std::size_t more_calls) const {
    if (calls_kept_ + more_calls > kMostCallsInMix) {
      throw TooMuchToSimulate(fmt::format(
          "the trace's different operations have more than {} calls: record a shorter run",
          kMostCallsInMix));
    }
  }

  const TraceIndex& index_;
  // By process.
  std::vector<PricedObjects> objects_;
  // For each thread that has begun an operation.
  std::map<const TracedThread*, Job> under_way_;
  TraceMix made_;
  std::map<Likeness, std::size_t> places_;
  std::size_t calls_kept_ = 0;
};

}  // namespace

TraceMix mix_of_trace(const Trace& trace) {
  MixMaker maker(trace.index());
  trace.for_each_call(
      [&](const TracedThread& thread, const TracedCall& traced) { maker.add(thread, traced); });
  return std::move(maker).finish();
}

}  // namespace p11emu::clients
