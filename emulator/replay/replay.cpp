#include "emulator/replay/replay.h"

#include <algorithm>
#include <memory>
#include <queue>
#include <set>
#include <utility>

#include "emulator/assumed.h"
#include "emulator/device/schedule.h"
#include "emulator/judging/judge.h"
#include "emulator/replay/gatherer.h"
#include "emulator/replay/pacing/pacer.h"
#include "emulator/replay/priced_objects.h"
#include "emulator/replay/unit_losses.h"

namespace p11emu {
namespace {

using Turn = Pacer::Turn;

constexpr RuleText kTimedOut{"idle-timeout",
                             "The device closes a session that is idle for too long.",
                             "Open a new session when a call finds the old one gone."};

// A thread between its first call and its last.
struct Player {
  Player(const Trace& trace, const TracedThread& thread)
      : cursor(trace, thread), process(thread.process) {
    cursor.next(traced);
  }

  CallCursor cursor;
  std::size_t process;
  TracedCall traced;

  // Set while it is inside that call.
  std::optional<Instant> entered;
  Instant due;
  bool has_work = false;
  bool is_priced = true;
  // The calls that reach the device for it, and the stages of the one under way.
  std::vector<Call> sent;
  std::size_t next_sent = 0;
  std::optional<Plan> plan;
  // The request that it waits for until `due`, where a fault may take that one's unit out.
  std::optional<std::pair<Stage, UnitId>> flight;
};

class Replay {
 public:
  Replay(const Trace& trace, const Scenario& scenario)
      : trace_(trace),
        scenario_(scenario),
        profile_(scenario.profile),
        schedule_(std::make_unique<Schedule>(profile_)),
        pacer_(trace.index(), scenario.pacing),
        timer_(trace.index().threads.size()),
        sessions_(trace.index(), profile_.device),
        judge_(profile_, trace.index(), sessions_, {scenario.key_sizes_are_assumed}),
        players_(trace.index().threads.size()),
        processes_(trace.index().processes.size(),
                   {Reuse(scenario.kept), Gatherer(scenario.coalesce)}) {}

  Prediction run() && {
    for (queue_released(); !turns_.empty(); queue_released()) {
      const Turn turn = turns_.top();
      turns_.pop();
      if (void_turns_.empty() || !void_turns_.extract({turn.start, turn.thread})) {
        play(turn);
      }
    }
    result_.most_sessions = sessions_.most();
    result_.operations = std::move(timer_).times();
    return std::move(result_);
  }

 private:
  struct Process {
    Reuse reuse;
    Gatherer gatherer;
    PricedObjects objects{};
  };

  struct Later {
    bool operator()(const Turn& one, const Turn& other) const {
      return std::pair(one.start, one.thread) > std::pair(other.start, other.thread);
    }
  };

  void queue_released() {
    for (; !pacer_.released().empty(); pacer_.released().pop_back()) {
      turns_.push(pacer_.released().back());
    }
  }

  // Requests are booked in the order of time, so a thread goes on only while it is the earliest.
  bool yields(Turn turn) {
    queue_released();
    if (turns_.empty() || turns_.top().start >= turn.start) {
      return false;
    }
    turns_.push(turn);
    return true;
  }

  void play(Turn turn) {
    std::unique_ptr<Player>& player = players_[turn.thread];
    if (!player) {
      player = std::make_unique<Player>(trace_, trace_.index().threads[turn.thread]);
      pacer_.begin(turn, player->traced);
    }
    do {
      if (!player->entered) {
        if (!pacer_.lets_in(turn, player->traced)) {
          return;
        }
        enter(*player, turn.start);
      }
      if (!book_stages(*player, turn.thread)) {
        return;
      }
      const Pacer::Mark last = leave(*player, turn.thread);
      if (!player->cursor.next(player->traced)) {
        pacer_.finish(turn.thread, last);
        sessions_.end_thread(player->process);
        judge_.end_thread(player->process);
        player.reset();
        return;
      }
      const std::optional<Instant> start = pacer_.start_of(turn.thread, last, player->traced);
      if (!start) {
        return;
      }
      turn.start = *start;
    } while (!yields(turn));
  }

  void enter(Player& player, Instant now) {
    const TracedCall& traced = player.traced;
    Process& process = processes_[player.process];
    player.entered = player.due = now;
    player.has_work = false;
    player.is_priced = true;
    player.sent.clear();
    player.next_sent = 0;
    const bool has_timed_out = !sessions_.enter(player.process, traced, now);
    judge_.enter(player.process, traced);
    process.objects.note(player.traced);
    if (runs_without_device(traced.call.function) ||
        trace_.index().processes[player.process].never_initialised ||
        process.reuse.spares(traced)) {
      return;
    }
    player.due += profile_.driver.call;
    result_.spent.driver += profile_.driver.call;
    if (unit_losses_.may_strike()) {
      if (const std::optional<UnitId> lost = unit_losses_.note_call(traced.call, now, *schedule_)) {
        resend_requests_of(*lost, now);
      }
    }
    if (has_timed_out) {
      refuse(traced.call, traced, CKR_SESSION_HANDLE_INVALID, kTimedOut);
    } else if (!traced.rule.empty()) {
      judge_again(player);
    } else if (scenario_.coalesce.empty()) {
      player.sent.push_back(traced.call);
    } else {
      process.gatherer.pass(traced, player.sent);
    }
  }

  // A call that fails is taken to be made again at once, which costs what resending it does.
  void resend_requests_of(UnitId unit, Instant now) {
    ++result_.lost_units;
    std::set<std::pair<Instant, std::size_t>> waiting;
    for (std::size_t thread = 0; thread < players_.size(); ++thread) {
      const Player* player = players_[thread].get();
      if (player != nullptr && player->flight && player->flight->second == unit &&
          player->due > now) {
        waiting.emplace(player->due, thread);
      }
    }
    for (const auto& [due, thread] : waiting) {
      Player& player = *players_[thread];
      const Booking booking = schedule_->book(profile_, player.flight->first, now);
      player.flight->second = booking.unit;
      player.due = booking.end;
      result_.spent.queue += booking.end - due;
      ++result_.spent.requests;
      ++result_.functions[player.traced.call.function].requests;
      ++result_.lost_requests;
      void_turns_.emplace(due, thread);
      turns_.push({player.due, thread});
    }
  }

  // False if it is another thread's turn first.
  bool book_stages(Player& player, std::size_t thread) {
    Prediction::FunctionCost& function = result_.functions[player.traced.call.function];
    if (waits_for_flight(player, thread)) {
      return false;
    }
    while (true) {
      while (player.plan && !player.plan->done()) {
        if (player.has_work && yields({player.due, thread})) {
          return false;
        }
        const Stage stage = player.plan->next();
        const Instant start = player.due;
        const Booking booking = schedule_->book(profile_, stage, start);
        player.due = booking.end;
        player.has_work = player.has_work || player.due > start;
        result_.spent.add(profile_, stage, player.due - start, booking.jitter);
        function.requests += stage.request ? 1 : 0;
        if (stage.request && unit_losses_.may_strike()) {
          player.flight.emplace(stage, booking.unit);
        }
        if (waits_for_flight(player, thread)) {
          return false;
        }
      }
      if (player.next_sent == player.sent.size()) {
        return true;
      }
      plan(player.sent[player.next_sent++], player);
    }
  }

  // Another thread's call may yet take the request's unit out.
  bool waits_for_flight(Player& player, std::size_t thread) {
    if (player.flight && !yields({player.due, thread})) {
      player.flight.reset();
    }
    return player.flight.has_value();
  }

  void plan(Call& call, Player& player) {
    TracedCall& traced = player.traced;
    judge_.resolve_alias(player.process, call);
    if (!accepts(call, player)) {
      return;
    }
    if (call.kind == CallKind::kBatch) [[unlikely]] {
      std::erase_if(traced.batch, [&](const Call& each) { return !accepts(each, player); });
      player.plan.emplace(profile_, traced.batch);
    } else {
      player.plan.emplace(profile_, call);
    }
  }

  bool accepts(const Call& call, Player& player) {
    const TracedCall& traced = player.traced;
    if (call.outcome != Outcome::kDone) {
      return true;
    }
    if (call.kind != CallKind::kManagement) {
      result_.algorithms[call.operation.bulk().index()] = true;
      if (call.second.role != Role::kOther) {
        result_.algorithms[call.second.bulk().index()] = true;
      }
      result_.has_updates_to_coalesce =
          result_.has_updates_to_coalesce ||
          (call.kind == CallKind::kUpdate && can_coalesce(call.operation));
    }
    const rules::Decision decision = judge(call, player);
    if (refuses(decision.rule)) {
      return false;
    }
    if (refuses(decision.doubt)) {
      ++result_.unjudged[decision.doubt->name];
    }
    if (result_.unpriced.note(profile_, call)) {
      ++result_.functions[traced.call.function].unpriced_calls;
      player.is_priced = false;
    }
    return true;
  }

  // Counts the call if it is refused.
  rules::Decision judge(const Call& call, const Player& player) {
    if (call.kind != CallKind::kManagement && call.second.role == Role::kOther &&
        scenario_.own_work[call.operation.algorithm.index()]) {
      return {};
    }
    rules::Decision decision = judge_.decide(player.process, call, player.traced);
    if (const rules::Rule* rule = decision.rule; refuses(rule)) {
      refuse(call, player.traced, *rule->code, text_of(*rule));
    }
    return decision;
  }

  // For a call that the traced device refused, perhaps on evidence that the trace lacks.
  void judge_again(const Player& player) {
    const TracedCall& traced = player.traced;
    const rules::Decision decision = judge(traced.call, player);
    if (refuses(decision.rule)) {
      return;
    }
    if (decision.doubt != nullptr && judge_.was_recorded_here(player.process)) {
      refuse(traced.call, traced, traced.result, traced.rule);
    } else {
      ++result_.never_done;
    }
  }

  void refuse(Call call, const TracedCall& traced, std::uint64_t code, const RuleText& rule) {
    call.function = traced.call.function;
    result_.refusals.add(call, code, rule);
    result_.refused_sessions +=
        call.function == Function::C_OpenSession || rule == kTimedOut ? 1 : 0;
  }

  Pacer::Mark leave(Player& player, std::size_t thread) {
    const TracedCall& traced = player.traced;
    const Duration time = player.due - *std::exchange(player.entered, std::nullopt);
    sessions_.leave(player.process, traced, player.due);
    judge_.leave(player.process, traced);
    timer_.add(thread, player.process, traced,
               {time, pacer_.leave(thread, traced, player.due), player.is_priced});
    // Under a device, the host's work shows only where it outlasted the device's.
    const TracedProcess& process = trace_.index().processes[player.process];
    const bool all_is_host_work = !process.has_device || process.delay_off ||
                                  traced.late > Duration::zero() ||
                                  traced.spent.total() == Duration::zero();
    const Duration excess =
        all_is_host_work ? std::max(Duration::zero(), traced.duration - time) : Duration::zero();

    Prediction::FunctionCost& function = result_.functions[traced.call.function];
    ++function.calls;
    function.time += time;
    function.host_excess += excess;
    result_.host_excess += excess;
    result_.total_time = std::max(result_.total_time, player.due.time_since_epoch());
    return {traced.end(), player.due};
  }

  const Trace& trace_;
  const Scenario& scenario_;
  const Profile& profile_;
  std::unique_ptr<Schedule> schedule_;
  Pacer pacer_;
  OperationTimer timer_;
  OpenSessions sessions_;
  Judge judge_;
  std::vector<std::unique_ptr<Player>> players_;
  std::vector<Process> processes_;
  std::priority_queue<Turn, std::vector<Turn>, Later> turns_;
  // Those in `turns_` that a lost unit has moved.
  std::multiset<std::pair<Instant, std::size_t>> void_turns_;
  UnitLosses unit_losses_{profile_};
  Prediction result_;
};

}  // namespace

Prediction replay(const Trace& trace, const Scenario& scenario) {
  return Replay(trace, scenario).run();
}

std::optional<double> assumed_share(const Trace& trace, const Scenario& scenario,
                                    const Prediction& baseline) {
  return assumed_share(scenario.profile, baseline.spent.total(), [&](const Profile& other) {
    Scenario changed = scenario;
    changed.profile = other;
    return replay(trace, changed).spent.total();
  });
}

}  // namespace p11emu
