// Times single runs of different things in a shuffled order, a few things at a time. Each then
// meets the caches as other work has left them, as in an application, and drift hits all alike.
// Unlike a Sampler, it goes on when the medians are stable, since a tail takes far more runs to
// show.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "clients/calibrate/timing/lookout.h"
#include "clients/measure/budget.h"

namespace p11emu::clients {

// The times of the parts of one run, such as the calls of a search.
using Laps = std::vector<Duration>;

class Rota {
 public:
  using Id = std::size_t;
  // It times itself, and may throw ModuleError.
  using Task = std::function<Laps()>;
  using FailureHandler = std::function<void(const std::string& subject, const std::string& why)>;

  static constexpr std::size_t kTurnsForTail = 1500;
  static constexpr std::size_t kTurnsForRoughTail = 400;
  static constexpr std::size_t kTurnsForMedian = 80;
  // Each may be a write to flash memory, which wears, or a line in an audit log.
  static constexpr std::size_t kFewTurns = 11;

  // `whole` is the budget of the whole calibration. A task that fails in run() gets no more turns.
  Rota(const Budget& whole, const Lookout& lookout, FailureHandler on_failure);

  // Gives the task a first turn, unless `first` is one that it has had. If that fails, the task is
  // left out and the error is thrown.
  Id add(std::string subject, Task task, std::size_t most_turns, std::optional<Laps> first = {});
  // Quick tasks get more turns than slow ones, and less time. So do those that may have more.
  void run(const Budget& budget);

  // Of the turns that other programs did not hold up, if there are enough. Never empty.
  [[nodiscard]] std::vector<Duration> times(Id id, std::size_t lap = 0) const;
  [[nodiscard]] Duration median(Id id, std::size_t lap = 0) const;

  // A task with a lap for each part. Keeps a reference to this.
  [[nodiscard]] Task timed(std::vector<std::function<void()>> parts) const;

 private:
  struct Entry {
    std::string subject;
    Task task;
    std::size_t most_turns;
    // What the lookout was watching when the task was added.
    std::string watched;
    std::vector<Laps> turns;
    std::vector<Laps> calm_turns;
    // With their untimed parts.
    Duration shortest_turn = Duration::max();
    Duration longest_turn{};
    double due = 0;

    [[nodiscard]] bool wants_turn_within(const Budget& budget) const;
  };

  // Turns in a row, which were all calm or not.
  struct Stint {
    Instant start;
    Duration queued_before;
    std::vector<std::pair<Entry*, std::size_t>> turns;
  };

  // For a short while, only these take turns.
  void run_company(std::span<Entry* const> company, const Budget& budget);
  [[nodiscard]] double pause_after_turn(const Entry& entry);
  void take_turn(Entry& entry) const;
  // Keeps its turns if it was calm, and gives the next.
  [[nodiscard]] Stint end_stint(const Stint& stint) const;

  const Budget& whole_;
  const Lookout& lookout_;
  FailureHandler on_failure_;
  std::vector<Entry> entries_;
  std::minstd_rand random_;
};

}  // namespace p11emu::clients
