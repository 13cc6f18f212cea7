#include "clients/process/worker.h"

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <utility>

#include "clients/cli/command.h"

namespace p11emu::clients {
namespace {

// For the service to close its sessions and finalise.
constexpr Duration kTimeToLeave = std::chrono::seconds(10);

// The last byte of each reply says what the rest is.
constexpr char kEndsAnswer = 'A';
constexpr char kEndsFailure = 'F';
constexpr char kEndsUsageError = 'U';

void serve_questions(Channel command, const std::function<Worker::Service()>& set_up) {
  // A core would hold the PIN.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // The command decides what an interruption ends, and the call under way may be making a key.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(signal, SIG_IGN);
  }
  Worker::Service service;
  while (const auto question = command.receive()) {
    try {
      if (!service) {
        service = set_up();
      }
      command.send(service(*question) + kEndsAnswer);
    } catch (const UsageError& error) {
      command.send(std::string(error.what()) + kEndsUsageError);
    } catch (const std::exception& error) {
      command.send(std::string(error.what()) + kEndsFailure);
    }
  }
}

}  // namespace

Worker::Worker(const std::function<Service()>& set_up)
    : process_(std::in_place, AsOrphan::kIsKilled,
               [&](Channel command) { serve_questions(command, set_up); }),
      id_(process_->id()) {}

Worker::~Worker() {
  if (process_) {
    dismiss();
    const Channel channel = process_->channel();
    while (channel.is_ready_within(kTimeToLeave) && channel.receive()) {
      // That was an answer for which nobody had waited.
    }
    end();
  }
}

std::optional<std::string> Worker::ask(const std::string& question, Duration patience) {
  begin(question);
  if (process_ && !process_->channel().is_ready_within(patience)) {
    has_hung_ = true;
    end();
  }
  return await_answer();
}

void Worker::begin(const std::string& question) const {
  if (process_) {
    process_->channel().send(question);
  }
}

std::optional<std::string> Worker::await_answer() {
  if (!process_) {
    return std::nullopt;
  }
  std::optional<std::string> reply = process_->channel().receive();
  if (!reply) {
    end();
    return std::nullopt;
  }
  const char ending = reply->back();
  reply->pop_back();
  if (ending == kEndsUsageError) {
    throw UsageError(*reply);
  }
  if (ending == kEndsFailure) {
    throw std::runtime_error(*reply);
  }
  return reply;
}

void Worker::dismiss() const {
  if (process_) {
    process_->dismiss();
  }
}

void Worker::end() {
  process_->kill();
  process_.reset();
}

}  // namespace p11emu::clients
