#include "clients/measure/callers/process_callers.h"

#include <fmt/core.h>

#include <span>
#include <stdexcept>

#include "clients/module/module_error.h"
#include "clients/process/message.h"
#include "clients/process/shared_with_workers.h"

namespace p11emu::clients {

namespace {

// A process answers the first with whether it got a session, and the second with a RunReply.
constexpr const char* kGetReady = "get ready";
constexpr const char* kTakePart = "take part";

struct RunReply {
  Tally tally;
  std::optional<DeviceStatistics> statistics;
};

// What a process holds while it serves.
struct Serving {
  explicit Serving(Connection& to_close) : connection(to_close) {}
  Serving(const Serving&) = delete;
  Serving& operator=(const Serving&) = delete;
  ~Serving() {
    operation = nullptr;
    connection.close();
  }

  // False if the token has no session for it.
  bool get_ready(const ProcessCallers::SetUp& set_up) try {
    connection.reopen();
    operation = set_up();
    return true;
  } catch (const ModuleError& error) {
    if (error.result() != CKR_SESSION_COUNT) {
      throw;
    }
    return false;
  }

  Connection& connection;
  Performance operation;
  RealClock clock;
};

template <class Answer>
Answer answer_of(Worker& worker) {
  auto answer = worker.await_answer();
  if (!answer) {
    throw std::runtime_error(fmt::format("process {} crashed or was killed", worker.id()));
  }
  return Message(std::move(*answer)).take<Answer>();
}

}  // namespace

struct ProcessCallers::Process {
  explicit Process(const std::function<Worker::Service()>& set_up) : worker(set_up) {}

  Worker worker;
  // As of its latest run.
  std::optional<DeviceStatistics> statistics;
};

ProcessCallers::ProcessCallers(Connection& connection, SetUp set_up, Duration expected_start_up)
    : Callers(expected_start_up),
      connection_(connection),
      set_up_(std::move(set_up)),
      run_(shared_with_workers<Run>(Pace{})) {
  connection_.close();
}

// All at once, so that they finalise side by side.
ProcessCallers::~ProcessCallers() {
  run_->stopped = true;
  for (const auto& process : processes_) {
    process->worker.dismiss();
  }
}

bool ProcessCallers::add_one() {
  auto process = std::make_unique<Process>([this] { return start_serving(); });
  process->worker.begin(kGetReady);
  if (!answer_of<bool>(process->worker)) {
    return false;
  }
  processes_.push_back(std::move(process));
  return true;
}

Worker::Service ProcessCallers::start_serving() {
  return [this, serving = std::make_shared<Serving>(connection_)](const std::string& question) {
    if (question == kGetReady) {
      return Message().put(serving->get_ready(set_up_)).bytes();
    }
    const RunReply reply{take_part(*run_, serving->operation, serving->clock),
                         connection_.module().statistics()};
    return Message().put(reply).bytes();
  };
}

LoadResult ProcessCallers::run(std::size_t count, const Pace& pace) {
  std::construct_at(run_.get(), pace);
  run_->start = RealClock().now();
  const auto taking_part = std::span(processes_).first(count);
  for (const auto& process : taking_part) {
    process->worker.begin(kTakePart);
  }
  Tally all;
  for (const auto& process : taking_part) {
    const auto reply = answer_of<RunReply>(process->worker);
    all.add(reply.tally);
    process->statistics = reply.statistics;
  }
  return {count, *run_, all};
}

std::optional<DeviceStatistics> ProcessCallers::statistics() const {
  std::optional<DeviceStatistics> total;
  for (const auto& process : processes_) {
    add_statistics(total, process->statistics);
  }
  return total;
}

void add_statistics(std::optional<DeviceStatistics>& total,
                    const std::optional<DeviceStatistics>& more) {
  if (more) {
    const DeviceStatistics before = total.value_or(DeviceStatistics());
    total = {before.calls + more->calls, before.requests + more->requests,
             before.overruns + more->overruns, before.late_nanoseconds + more->late_nanoseconds};
  }
}

}  // namespace p11emu::clients
