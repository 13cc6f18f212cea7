#include "clients/traces/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "clients/traces/findings/holdings.h"
#include "clients/traces/operations_table.h"
#include "clients/traces/wording.h"
#include "common/cryptoki/names.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kLongestBar = 30;
// Any busy host finishes a few calls late. Below this share of the time, that changes nothing.
constexpr double kLeastLateShareToNote = 0.01;

struct Totals {
  // One of the calls, to name them by.
  Call example;
  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  std::uint64_t requests = 0;
  ByteCount in;
  ByteCount out;
  Duration time{};

  void add(const TracedCall& traced) {
    ++calls;
    errors += traced.result != 0 ? 1 : 0;
    requests += traced.spent.requests;
    if (traced.call.outcome == Outcome::kDone) {
      in = in + traced.call.in.size + traced.call.extra_in;
      out = out + traced.call.out.size;
    }
    time += traced.duration;
  }
};

// Calls with the same one have the same row.
using Kind = std::tuple<Function, std::uint64_t, std::uint64_t>;

Kind kind_of(const Call& call) {
  const auto number = [&](const Operation& operation) -> std::uint64_t {
    if (call.kind == CallKind::kManagement) {
      return 0;
    }
    return operation.mechanism ? *operation.mechanism + std::uint64_t{512}
                               : operation.algorithm.index() + 1;
  };
  return {call.function, number(call.operation), number(call.second)};
}

class Tally {
 public:
  explicit Tally(const Recording& recording)
      : recording_(recording),
        index_(recording.trace->index()),
        holdings_(index_.processes.size()),
        timer_(index_.processes.size()) {
    recording.trace->for_each_call(
        [this](const TracedThread& thread, const TracedCall& call) { add(thread, call); });
  }

  [[nodiscard]] TraceSummary summary() const {
    Report report{
        .name = {"summary", "The program's calls"},
        .facts = recording_.facts(),
        .tables = {functions_table(), operations_table(timer_.times(), !recording_.is_spy_log),
                   sizes_table(), time_table(parts()),
                   refusals_table("Calls that the device refused", refusals_), faults_table()},
        .notes = recording_.notes};
    Leftovers left;
    for (const Holdings& holdings : holdings_) {
      holdings.add_to(left);
    }
    report.facts.insert(report.facts.begin(), {{"profile", "Profile"}, profiles()});
    report.facts.insert(
        report.facts.end(),
        {{{"errors", "Errors"}, all_.errors},
         {{"refused_calls", "Refused by the device"}, if_device(refusals_.count())},
         {{"requests", "Requests"}, if_delayed(all_.requests)},
         {{"overruns", "Overruns"}, if_delayed(overruns_)},
         {{"module_seconds", "Time in calls"}, if_timed(all_.time)},
         {{"total_seconds", "First call to last"}, index_.last_end.time_since_epoch()},
         {{"unclosed_sessions", "Sessions never closed"}, left.sessions},
         {{"unclosed_objects", "Objects left in them"}, left.objects},
         {{"unclosed_operations", "Operations left in them"}, left.operations},
         {{"injected_errors", injected_ > 0 ? "Failed by faults" : ""}, if_evident(injected_)}});
    if (overruns_ > 0 && overrun_time_ / all_.time >= kLeastLateShareToNote) {
      report.notes.push_back(fmt::format(
          "The host was slower than the device in {} of {} calls. 'p11emu predict' replays a trace "
          "without that limit.",
          overruns_, all_.calls));
    }
    if (std::ranges::any_of(index_.processes, &TracedProcess::delay_off)) {
      report.notes.emplace_back(
          "Delay was off, so the times are the host's. 'p11emu predict' gives the device's.");
    }
    std::ranges::move(notes_on_operations(timer_.times()), std::back_inserter(report.notes));
    report.findings = rule_sentences(refusals_);
    report.verdict = answer();
    return {std::move(report), all_.requests, injected_, listed_slots_ && !got_to_a_token_};
  }

 private:
  void add(const TracedThread& thread, const TracedCall& traced) {
    const Call& call = traced.call;
    all_.add(traced);
    timer_.add(thread.process, thread.process, traced, {traced.duration});
    Totals& row = rows_.try_emplace(kind_of(call), Totals{call}).first->second;
    row.add(traced);
    if (const ByteCount size = call.in.size.empty() ? call.out.size : call.in.size;
        call.outcome == Outcome::kDone && call.kind != CallKind::kManagement &&
        call.kind != CallKind::kFinal && !size.empty()) {
      // By powers of four.
      sizes_[(std::bit_width(size.count() - 1) + 1) / 2].add(traced);
    }
    if (!traced.rule.empty()) {
      refusals_.add(call, traced.result, traced.rule);
    }
    if (traced.injected) {
      ++injected_;
      ++faults_[{call.function, traced.result}];
    }
    if (is_of_the_program(index_.processes[thread.process])) {
      note_token_use(traced);
    }
    holdings_[thread.process].note(traced, {&thread, call.function, all_.calls, traced.start});
    if (index_.processes[thread.process].delay_off) {
      own_work_ += traced.duration;
      return;
    }
    spent_ += traced.spent;
    overruns_ += traced.overrun ? 1 : 0;
    (traced.overrun ? overrun_time_ : own_work_) +=
        traced.spent.total() == Duration::zero() ? traced.duration : traced.late;
  }

  void note_token_use(const TracedCall& traced) {
    using enum Function;
    const Function function = traced.call.function;
    listed_slots_ |= function == C_GetSlotList;
    // A refusal or a fault is a better explanation than a missing token.
    got_to_a_token_ |=
        traced.injected || !traced.rule.empty() ||
        (traced.result == CKR_OK && (function == C_OpenSession || function == C_InitToken));
  }

  [[nodiscard]] Mark answer() const {
    if (all_.calls == 0) {
      return {Tone::kUnsure, "No call was recorded."};
    }
    std::string text = fmt::format("The program made {}.", calls_text(all_.calls));
    // With delay off, the times say nothing about the device.
    if (!recording_.is_spy_log && all_.time > Duration::zero() &&
        std::ranges::none_of(index_.processes, &TracedProcess::delay_off)) {
      const Totals longest = rows_by_time().front();
      text = fmt::format("The program spent {} in {}, {} of it in {}.", cell_text(all_.time),
                         calls_text(all_.calls), cell_text(Share{longest.time / all_.time}),
                         function_name(longest.example.function));
    }
    if (refusals_.count() > 0) {
      text += fmt::format(" The device refused {}.", calls_text(refusals_.count()));
    }
    if (injected_ > 0) {
      text += fmt::format(" Injected faults made {} fail.", calls_text(injected_));
    }
    return {refusals_.count() > 0 ? Tone::kBad : Tone::kPlain, text};
  }

  // The longest first.
  [[nodiscard]] std::vector<Totals> rows_by_time() const {
    std::vector<Totals> rows;
    std::ranges::transform(rows_, std::back_inserter(rows),
                           [](const auto& row) { return row.second; });
    std::ranges::stable_sort(rows, std::greater<>(),
                             [](const Totals& row) { return std::pair(row.time, row.calls); });
    return rows;
  }

  [[nodiscard]] Cell if_device(std::uint64_t count) const {
    return std::ranges::any_of(index_.processes, &TracedProcess::has_device) ? count : Cell();
  }
  // With delay off, nothing counts requests.
  [[nodiscard]] Cell if_delayed(std::uint64_t count) const {
    return std::ranges::all_of(index_.processes, &TracedProcess::delay_off) ? Cell()
                                                                            : if_device(count);
  }
  [[nodiscard]] Cell if_evident(std::uint64_t count) const {
    return std::ranges::any_of(index_.processes, &TracedProcess::has_evidence) ? count : Cell();
  }
  [[nodiscard]] Cell if_timed(const Cell& cell) const {
    return recording_.is_spy_log ? Cell() : cell;
  }

  [[nodiscard]] Cell profiles() const {
    std::set<std::string> names;
    for (const TracedProcess& process : index_.processes) {
      names.insert(process.profile);
    }
    return names.empty() ? Cell() : if_timed(fmt::format("{}", fmt::join(names, ", ")));
  }

  [[nodiscard]] Table functions_table() const {
    Table table{{"functions", "By function and mechanism"},
                {{"share", "share"},
                 {"seconds", "time"},
                 {"seconds_per_call", "per call"},
                 {"calls", "calls"},
                 {"errors", "errors"},
                 {"requests", "requests"},
                 {"bytes_in", "in"},
                 {"bytes_out", "out"},
                 {"function", "function"},
                 {"mechanism", "mechanism"}}};
    for (const Totals& row : rows_by_time()) {
      table.rows.push_back({if_timed(Share{row.time / all_.time}), if_timed(row.time),
                            if_timed(row.time / static_cast<double>(row.calls)), row.calls,
                            row.errors, if_delayed(row.requests), row.in, row.out,
                            function_name(row.example.function), mechanism_text(row.example)});
    }
    return table;
  }

  [[nodiscard]] Table faults_table() const {
    Table table{{"faults", "Calls that injected faults made fail"},
                {{"calls", "calls"}, {"function", "function"}, {"code", "code"}}};
    for (const auto& [kind, calls] : faults_) {
      table.rows.push_back({calls, function_name(kind.first), return_value_name(kind.second)});
    }
    return table;
  }

  [[nodiscard]] Table sizes_table() const {
    Table table{{"sizes", "Calls by the size of their data"},
                {{"up_to_bytes", "up to"}, {"calls", "calls"}, {"seconds", "time"}, {"bar", " "}}};
    std::uint64_t most = 0;
    for (const auto& [power, totals] : sizes_) {
      most = std::max(most, totals.calls);
    }
    for (const auto& [power, totals] : sizes_) {
      table.rows.push_back({ByteCount(std::uint64_t{1} << (2 * power)), totals.calls,
                            if_timed(totals.time),
                            std::string((totals.calls * kLongestBar + most - 1) / most, '#')});
    }
    return table;
  }

  [[nodiscard]] std::vector<TimePart> parts() const {
    std::vector<TimePart> parts = parts_of(spent_);
    parts.insert(
        parts.end(),
        {{"overrun", overrun_time_, "the host computing for longer than the device would"},
         {"module", own_work_, "the module's own work, beyond any time that the profile gives it"},
         {"other", all_.time - spent_.total() - overrun_time_ - own_work_,
          "injected stalls, and waking late from waits"}});
    return parts;
  }

  const Recording& recording_;
  const TraceIndex& index_;
  std::vector<Holdings> holdings_;
  OperationTimer timer_;
  Totals all_;
  std::map<Kind, Totals> rows_;
  std::map<std::size_t, Totals> sizes_;
  Refusals refusals_;
  // How many calls of each function were given each code.
  std::map<std::pair<Function, std::uint64_t>, std::uint64_t> faults_;
  std::uint64_t injected_ = 0;
  bool listed_slots_ = false;
  bool got_to_a_token_ = false;
  TimeSpent spent_;
  std::uint64_t overruns_ = 0;
  Duration overrun_time_{};
  Duration own_work_{};
};

}  // namespace

TraceSummary summarise(const Recording& recording) { return Tally(recording).summary(); }

}  // namespace p11emu::clients
