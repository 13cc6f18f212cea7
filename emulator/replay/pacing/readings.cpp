#include "emulator/replay/pacing/readings.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "emulator/replay/pacing/backlog.h"
#include "emulator/replay/pacing/recorded_arrivals.h"
#include "emulator/replay/pacing/serving_readings.h"
#include "emulator/replay/pacing/spinning.h"

namespace p11emu {
namespace {

using Doubt = Readings::Doubt;
using Waits = Pacing::Waits;

// Without a pool, the busiest worker sets the time. This many times its share shows in it.
constexpr double kUneven = 1.1;

// For a trace in which no request was seen to arrive: see Pacing::backlog_share.
Pacing with_unseen_arrivals(Pacing pacing, Instant from, double share) {
  const auto waiting = std::make_shared<Waiting>(*pacing.waiting);
  waiting->serving = {.from = from, .to = from};
  pacing.waiting = waiting;
  pacing.waits = Waits::kEndAtArrivals;
  pacing.backlog_share = share;
  return pacing;
}

// For what the user knows, where no thread was seen to wait for work.
void take_without_wakes(const Trace& trace, const KnownLoad& known, Readings& readings) {
  Pacing& pacing = readings.likeliest;
  if (known.waits == Waits::kEndAtArrivals) {
    // Each did so by the time it was begun.
    pacing = with_unseen_arrivals(pacing, start_of_work(trace.index()), 1);
    if (!known.interval) {
      readings.others.push_back({Doubt::kUnseenArrivals, pacing});
      readings.others.back().pacing.backlog_share = 0;
    }
  } else if (known.waits == Waits::kEndAfterAnswers) {
    pacing.waits = Waits::kEndAfterAnswers;
    pacing.clients = {std::make_shared<Exchanges>(trace, *pacing.waiting),
                      known.clients.value_or(0)};
  }
}

// For a trace with no wakes, or only faint ones.
void choose_without_wakes(const Trace& trace, const std::optional<Backlog>& backlog,
                          Readings& readings) {
  const std::optional<Serving>& serving = readings.likeliest.waiting->serving;
  if (backlog && backlog->has_producer) {
    readings.others.push_back({Doubt::kSleeps, readings.likeliest});
    if (serving) {
      read_serving(trace, {Waits::kEndAtArrivals}, readings);
    } else {
      // Nothing tells the rate, so this is the middle of what is possible.
      readings.likeliest =
          with_unseen_arrivals(readings.likeliest, backlog->from, backlog->most_share / 2);
    }
  } else if (serving && !has_lasting_backlog(trace.index(), *serving)) {
    read_serving(trace, {}, readings);
  }
}

void choose_waits(const Trace& trace, Readings& readings) {
  const Pacing as_batch = readings.likeliest;
  const Waiting& waiting = *as_batch.waiting;
  if (readings.has_wakes) {
    read_serving(trace, {}, readings);
    // Several workers show the rate of a backlog, as they wake one after the other.
    if (waiting.most_operations_at_once > 1 ||
        !has_lasting_backlog(trace.index(), *waiting.serving)) {
      return;
    }
  }
  const std::optional<Backlog> backlog = find_possible_backlog(trace, waiting);
  if (!readings.has_wakes) {
    choose_without_wakes(trace, backlog, readings);
  }
  if (backlog) {
    readings.others.push_back({Doubt::kBacklog,
                               with_unseen_arrivals(as_batch, backlog->from, backlog->most_share),
                               /*only_if_slower=*/true});
  }
}

// Makes the operations come so far apart on average, under each reading.
void set_interval(const Trace& trace, Duration interval, Readings& readings) {
  const Serving& serving = *readings.likeliest.waiting->serving;
  std::uint64_t operations = 0;
  Instant last;
  trace.for_each_call([&](const TracedThread& /*thread*/, const TracedCall& traced) {
    if (traced.completes_operation() && traced.start >= serving.from) {
      ++operations;
      last = traced.start;
    }
  });
  const auto scale = [&](Pacing& pacing) {
    const Duration span = RecordedArrivals(serving, pacing).offset_of(last);
    if (operations > 1 && span > Duration::zero()) {
      pacing.load *= span / (interval * (operations - 1));
    }
  };
  scale(readings.likeliest);
  for (Readings::Other& other : readings.others) {
    scale(other.pacing);
  }
}

// Whether any two of a process's threads, but for its first, were at work at once.
bool has_threads_side_by_side(const TraceIndex& index) {
  std::map<std::size_t, Instant> busy_until;
  return std::ranges::any_of(index.threads, [&](const TracedThread& thread) {
    const auto [found, is_first] = busy_until.try_emplace(thread.process, Instant::min());
    return !is_first && thread.first_start < std::exchange(found->second, thread.last_end);
  });
}

// Whether a thread that began after another had ended may have done so by chance.
bool has_doubtful_order(const TraceIndex& index, const Waiting& waiting) {
  Instant earliest_end = Instant::max();
  for (std::size_t thread = 0; thread < index.threads.size(); ++thread) {
    if (waiting.chance_companions[thread] && !waiting.companions[thread] &&
        earliest_end < index.threads[thread].first_start) {
      return true;
    }
    earliest_end = std::min(earliest_end, index.threads[thread].last_end);
  }
  return false;
}

void doubt_pools(const SessionPools& pools, Readings& readings) {
  const auto any = [&](auto holds) { return std::ranges::any_of(pools.all, holds); };
  if (readings.likeliest.waits != Waits::kEndAtArrivals &&
      any([](const SessionPool& pool) { return pool.hidden_pause > Duration::zero(); })) {
    Pacing other = readings.likeliest;
    other.has_hidden_pauses = !other.has_hidden_pauses;
    readings.others.push_back({Doubt::kHiddenPauses, other});
  }
  if (any([](const SessionPool& pool) { return pool.largest_size > pool.size; })) {
    Pacing other = readings.likeliest;
    other.pools_are_largest = true;
    readings.others.push_back({Doubt::kPoolSize, other});
  }
  if (any([](const SessionPool& pool) {
        return pool.hold > Duration::zero() && !pool.is_exhausted;
      })) {
    Pacing other = readings.likeliest;
    other.holds_sessions = true;
    readings.others.push_back({Doubt::kHeldSessions, other});
  }
}

// Threads that got unequal shares of a batch may take it from one list, and then share it otherwise
// on another device.
void doubt_shares(const TraceIndex& index, const SessionPools& pools, Readings& readings) {
  if (pools.all.size() != 1 || readings.likeliest.waits != Waits::kKeepTheirLength) {
    return;
  }
  const SessionPool& pool = pools.all.front();
  std::vector<double> shares;
  for (const TracedThread& thread : index.threads) {
    if (thread.operations > 0) {
      if (thread.process != pool.process) {
        return;
      }
      shares.push_back(static_cast<double>(thread.operations));
    }
  }
  std::ranges::sort(shares);
  if (shares.size() >= pool.size && shares.back() > shares[shares.size() / 2] * kUnfair) {
    readings.others.push_back({Doubt::kUnequalWorkers, readings.likeliest});
    readings.others.back().pacing.equal_workers = pool.size;
  }
}

// The same for the threads of a process that each have their own sessions. On a fast device, those
// that start first take most of what is queued.
void doubt_shares_without_pool(const TraceIndex& index, Readings& readings) {
  const Pacing& pacing = readings.likeliest;
  if (!pacing.waiting->pools.all.empty() || pacing.equal_workers > 0 ||
      pacing.waits == Waits::kEndAfterAnswers || !has_threads_side_by_side(index)) {
    return;
  }
  const TracedThread& busiest =
      *std::ranges::max_element(index.threads, {}, &TracedThread::operations);
  std::uint64_t operations = 0;
  std::size_t workers = 0;
  bool has_begun = false;
  for (const TracedThread& thread : index.threads) {
    if (thread.process != busiest.process) {
      if (!may_serve_one_request(thread)) {
        return;
      }
    } else if (std::exchange(has_begun, true) || !may_serve_one_request(thread)) {
      // The first thread may only set up.
      operations += thread.operations;
      ++workers;
    }
  }
  if (busiest.operations >= kFewestQueued && static_cast<double>(busiest.operations * workers) >
                                                 static_cast<double>(operations) * kUneven) {
    readings.others.push_back({Doubt::kUnequalWorkers, pacing});
    readings.others.back().pacing.equal_workers = workers;
  }
}

Readings readings_under(const Trace& trace, const KnownLoad& known, const Premises& premises) {
  const TraceIndex& index = trace.index();
  const auto waiting = std::make_shared<const Waiting>(survey_waiting(trace, premises));
  const std::vector<SessionPool>& pools = waiting->pools.all;
  const bool doubts_order = has_doubtful_order(index, *waiting);
  const bool can_run_at_once =
      has_threads_side_by_side(index) ||
      std::ranges::any_of(pools, [](const SessionPool& each) { return each.size > 1; });
  Readings readings{
      .likeliest = {.waiting = waiting,
                    .load = known.factor,
                    .cores = known.cores.value_or(cores_in(index)),
                    .counts_host_work = known.is_emulated.value_or(false),
                    .threads_missed_by_chance = doubts_order && can_run_at_once,
                    .has_hidden_pauses = std::ranges::any_of(pools, &SessionPool::pauses_are_seen)},
      .has_wakes = waiting->has_wakes()};
  // A lone thread is taken to get a core, so that a busy host does not change its prediction.
  const bool doubts_stalls = !known.cores && index.threads.size() > 1 &&
                             std::ranges::any_of(index.threads, &TracedThread::was_stalled);
  // If the server's own threads left cores free, others held it up, such as its clients.
  readings.likeliest.keeps_stalls =
      doubts_stalls && readings.has_wakes && waiting->threads_runnable < cores_in(index);
  if (!known.waits) {
    choose_waits(trace, readings);
  } else if (readings.has_wakes) {
    read_serving(trace, known, readings);
  } else {
    take_without_wakes(trace, known, readings);
  }
  if (known.interval && known.waits == Waits::kEndAtArrivals) {
    set_interval(trace, *known.interval, readings);
  }
  doubt_pools(waiting->pools, readings);
  doubt_shares(index, waiting->pools, readings);
  doubt_shares_without_pool(index, readings);
  if (doubts_order && readings.likeliest.waits != Waits::kEndAtArrivals) {
    Pacing other = readings.likeliest;
    other.threads_missed_by_chance = !other.threads_missed_by_chance;
    readings.others.push_back({Doubt::kThreadOrder, other});
  }
  if (readings.likeliest.cores == 0 && index.threads.size() > 1) {
    Pacing other = readings.likeliest;
    other.cores = 1;
    readings.others.push_back({Doubt::kCores, other});
  }
  readings.host_may_be_busy = doubts_stalls && !readings.likeliest.keeps_stalls;
  if (readings.likeliest.keeps_stalls) {
    Pacing other = readings.likeliest;
    other.keeps_stalls = false;
    readings.others.push_back({Doubt::kBusyHost, other});
  }
  readings.may_be_emulated = !known.is_emulated && readings.likeliest.cores > 0 &&
                             (can_run_at_once || waiting->most_operations_at_once > 1);
  return readings;
}

void add_as_doubt(const Readings& more, Doubt doubt, Readings& readings) {
  readings.others.push_back({doubt, more.likeliest});
  for (const Readings::Other& other : more.others) {
    readings.others.push_back({doubt, other.pacing, other.only_if_slower});
  }
}

Readings readings_with_spinning(const Trace& trace, const KnownLoad& known) {
  const auto spinning = [&] { return readings_under(trace, known, {work_before_spinning(trace)}); };
  if (known.spins == true) {
    return spinning();
  }
  Readings plain = readings_under(trace, known, {});
  if (known.spins == false || !may_spin(trace.index()) ||
      (plain.has_wakes && plain.likeliest.waiting->pools.all.empty())) {
    return plain;
  }
  Readings spun = spinning();
  if (spins_for_sessions(*spun.likeliest.waiting)) {
    return spun;
  }
  if (!plain.has_wakes && spun.has_wakes && known.waits != Waits::kKeepTheirLength &&
      may_spin_for_work(*spun.likeliest.waiting)) {
    add_as_doubt(spun, Doubt::kSpinning, plain);
  }
  return plain;
}

}  // namespace

Readings readings_of(const Trace& trace, const KnownLoad& known) {
  Readings readings = readings_with_spinning(trace, known);
  const Waiting& joined = *readings.likeliest.waiting;
  if (!joined.pools.may_be_more) {
    return readings;
  }
  Readings apart =
      readings_under(trace, known, {joined.premises.spins_after, /*splits_pools=*/true});
  // Threads slept until a session of their own part was free, while others were.
  if (apart.likeliest.waiting->asleep_for_sessions >
      joined.asleep_for_sessions + joined.working_time()) {
    return apart;
  }
  readings.others.push_back({Doubt::kSeveralPools, apart.likeliest});
  return readings;
}

}  // namespace p11emu
