#include "clients/calibrate/timing/rota.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "clients/measure/sampler.h"
#include "clients/module/module_error.h"
#include "emulator/shared/host_cores.h"

namespace p11emu::clients {
namespace {

// A first turn is thrown away as a warm-up, unless it took more than this share of the budget.
constexpr double kLongestDiscardedTurn = 0.001;
// So many turns that all take the same time leave nothing to learn.
constexpr std::size_t kTurnsToShowNoSpread = 5;
// Roughly that of choosing and keeping it.
constexpr Duration kCostOfTurn = std::chrono::microseconds(20);
// Asking the kernel whether it was calm empties the caches, so quick turns are judged together.
constexpr Duration kShortestStint = std::chrono::milliseconds(2);
// An application does about so many different things. Among a hundred, each would find the caches
// colder than any application leaves them.
constexpr std::size_t kCompany = 10;
constexpr Duration kTimeOfCompany = std::chrono::milliseconds(20);

Duration sum_of(const Laps& laps) { return std::accumulate(laps.begin(), laps.end(), Duration()); }

}  // namespace

Rota::Rota(const Budget& whole, const Lookout& lookout, FailureHandler on_failure)
    : whole_(whole), lookout_(lookout), on_failure_(std::move(on_failure)) {}

Rota::Id Rota::add(std::string subject, Task task, std::size_t most_turns,
                   std::optional<Laps> first) {
  Entry entry{std::move(subject), std::move(task), most_turns, lookout_.subject()};
  if (first) {
    entry.shortest_turn = entry.longest_turn = sum_of(*first);
    entry.turns = {*first};
  } else {
    take_turn(entry);
  }
  if (entry.longest_turn < whole_.length() * kLongestDiscardedTurn &&
      whole_.allows(entry.longest_turn)) {
    entry = {std::move(entry.subject), std::move(entry.task), most_turns, lookout_.subject()};
    take_turn(entry);
  }
  entry.calm_turns = entry.turns;
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

void Rota::run(const Budget& budget) {
  std::vector<Entry*> waiting;
  for (Entry& entry : entries_) {
    entry.due = pause_after_turn(entry);
    waiting.push_back(&entry);
  }
  while (!waiting.empty()) {
    std::ranges::sort(waiting, {}, &Entry::due);
    run_company(std::span(waiting).first(std::min(waiting.size(), kCompany)), budget);
    std::erase_if(waiting, [&](const Entry* entry) { return !entry->wants_turn_within(budget); });
  }
}

void Rota::run_company(std::span<Entry* const> company, const Budget& budget) {
  // All start level, or one that is behind would run by itself until it had caught up.
  std::multimap<double, Entry*> queue;
  for (Entry* entry : company) {
    queue.emplace(pause_after_turn(*entry), entry);
  }
  Stint stint{whole_.now(), time_queued_for_processor()};
  const Instant end = stint.start + kTimeOfCompany;
  while (!queue.empty() && stint.start < end) {
    auto next = queue.extract(queue.begin());
    Entry& entry = *next.mapped();
    if (!entry.wants_turn_within(budget)) {
      continue;
    }
    try {
      take_turn(entry);
      stint.turns.emplace_back(&entry, entry.turns.size() - 1);
    } catch (const ModuleError& error) {
      entry.most_turns = 0;
      on_failure_(entry.subject, error.what());
    }
    const double pause = pause_after_turn(entry);
    entry.due += pause;
    next.key() += pause;
    queue.insert(std::move(next));
    if (whole_.now() - stint.start >= kShortestStint) {
      stint = end_stint(stint);
    }
  }
  static_cast<void>(end_stint(stint));
}

double Rota::pause_after_turn(const Entry& entry) {
  return std::sqrt((entry.shortest_turn + kCostOfTurn).count() /
                   static_cast<double>(entry.most_turns + 1)) *
         std::uniform_real_distribution(0.0, 2.0)(random_);
}

Rota::Stint Rota::end_stint(const Stint& stint) const {
  Stint next{whole_.now(), time_queued_for_processor()};
  if (is_calm(next.queued_before - stint.queued_before, next.start - stint.start)) {
    for (const auto& [entry, turn] : stint.turns) {
      entry->calm_turns.push_back(entry->turns[turn]);
    }
  }
  return next;
}

std::vector<Duration> Rota::times(Id id, std::size_t lap) const {
  const Entry& entry = entries_.at(id);
  std::vector<Duration> all;
  for (const Laps& laps :
       entry.calm_turns.size() >= kFewestCalmTurns ? entry.calm_turns : entry.turns) {
    all.push_back(laps.at(lap));
  }
  return all;
}

Duration Rota::median(Id id, std::size_t lap) const { return median_of(times(id, lap)); }

Rota::Task Rota::timed(std::vector<std::function<void()>> parts) const {
  return [this, parts = std::move(parts)] {
    Laps laps(parts.size());
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Instant start = whole_.now();
      parts[index]();
      laps[index] = whole_.now() - start;
    }
    return laps;
  };
}

void Rota::take_turn(Entry& entry) const {
  const Lookout::Watch watch(lookout_, entry.watched);
  const Instant start = whole_.now();
  Laps laps = entry.task();
  const Duration length = whole_.now() - start;
  entry.turns.push_back(std::move(laps));
  entry.shortest_turn = std::min(entry.shortest_turn, length);
  entry.longest_turn = std::max(entry.longest_turn, length);
}

bool Rota::Entry::wants_turn_within(const Budget& budget) const {
  return turns.size() < most_turns && budget.allows(longest_turn) &&
         (turns.size() < kTurnsToShowNoSpread || longest_turn - shortest_turn > kTimerResolution);
}

}  // namespace p11emu::clients
