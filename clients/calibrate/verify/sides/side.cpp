#include "clients/calibrate/verify/sides/side.h"

#include <chrono>
#include <memory>

#include "clients/module/own_settings.h"
#include "clients/module/visit.h"
#include "clients/process/scratch_folder.h"

namespace p11emu::clients::verify {
namespace {

using namespace std::chrono_literals;

// For loading a module and logging in, or for leaving it.
constexpr Duration kLongestOpening = 60s;

enum class Task : std::uint8_t {
  kNothing,
  kMechanisms,
  kNameplate,
  kCircumstances,
  kAnswer,
  kTurn
};

std::string serve(Subject& subject, Message request) {
  Message reply;
  const auto task = request.take<Task>();
  if (task == Task::kMechanisms) {
    reply.put(subject.mechanisms());
  } else if (task == Task::kNameplate) {
    reply.put(subject.nameplate());
  } else if (task == Task::kCircumstances) {
    reply.put(subject.circumstances());
  } else if (task == Task::kAnswer) {
    using Mechanisms = std::vector<CK_MECHANISM_TYPE>;
    const Syllabus syllabus{request.take<std::uint32_t>(), request.take<Mechanisms>(),
                            request.take<Mechanisms>(), request.take<bool>()};
    reply.put(subject.answer(question_of(syllabus, request.take<std::uint32_t>())));
  } else if (task == Task::kTurn) {
    const auto works = request.take<std::vector<Work>>();
    const auto deck = request.take<Deck>();
    const Turn turn = subject.take_turn(works, deck, request.take<std::size_t>());
    reply.put(turn.timings).put(turn.elapsed).put(turn.queued).put(turn.failure);
  }
  return reply.bytes();
}

struct OriginalProcess {
  OriginalProcess(Connection& connection, const std::vector<KeyUri>& keys)
      : visit(connection), subject(connection, keys) {}

  Visit visit;
  Subject subject;
};

struct TwinProcess {
  TwinProcess(const std::string& profile, Delay delay)
      : environment(only_settings({{"P11EMU_TOKEN_DIR", (folder.path() / "no-tokens").string()},
                                   {"P11EMU_DELAY", delay == Delay::kOn ? "on" : "off"}})),
        connection({.profile = profile}),
        subject(connection, {}) {}

  ScratchFolder folder;
  Environment environment;
  Connection connection;
  Subject subject;
};

template <class Process>
Worker::Service service_of(const std::shared_ptr<Process>& process) {
  return
      [process](const std::string& request) { return serve(process->subject, Message(request)); };
}

}  // namespace

Side Side::original(Connection& connection, const std::vector<KeyUri>& keys) {
  return Side([&connection, keys] {
    return service_of(std::make_shared<OriginalProcess>(connection, keys));
  });
}

Side Side::twin(const std::string& profile, Delay delay,
                const std::optional<Circumstances>& of_original) {
  return Side([=] {
    const auto process = std::make_shared<TwinProcess>(profile, delay);
    if (of_original) {
      process->subject.copy(*of_original);
    }
    return service_of(process);
  });
}

std::optional<Message> Side::ask(const Message& request, Duration patience) {
  if (!worker_ &&
      !worker_.emplace(set_up_).ask(Message().put(Task::kNothing).bytes(), kLongestOpening)) {
    worker_.reset();
    throw std::runtime_error("the module crashed or hung when it was opened again");
  }
  const auto reply = worker_->ask(request.bytes(), patience);
  if (!reply) {
    worker_.reset();
    return std::nullopt;
  }
  return Message(*reply);
}

Message Side::insist(const Message& request) {
  auto reply = ask(request, kLongestOpening);
  if (!reply) {
    throw std::runtime_error("the module crashed or hung when asked what it offers and holds");
  }
  return *reply;
}

std::vector<ListedMechanism> Side::mechanisms() {
  return insist(Message().put(Task::kMechanisms)).take<std::vector<ListedMechanism>>();
}

Nameplate Side::nameplate() { return insist(Message().put(Task::kNameplate)).take<Nameplate>(); }

Circumstances Side::circumstances() {
  return insist(Message().put(Task::kCircumstances)).take<Circumstances>();
}

std::optional<std::string> Side::answer(const Syllabus& syllabus, std::uint32_t number,
                                        Duration patience) {
  Message request;
  request.put(Task::kAnswer).put(syllabus.seed).put(syllabus.offered).put(syllabus.absent);
  auto reply = ask(request.put(syllabus.may_store).put(number), patience);
  return reply ? std::optional(reply->take<std::string>()) : std::nullopt;
}

std::optional<Turn> Side::take_turn(const std::vector<Work>& works, const Deck& deck,
                                    std::size_t callers, Duration patience) {
  auto reply = ask(Message().put(Task::kTurn).put(works).put(deck).put(callers), patience);
  if (!reply) {
    return std::nullopt;
  }
  return Turn{reply->take<std::vector<Timing>>(), reply->take<Duration>(), reply->take<Duration>(),
              reply->take<std::string>()};
}

void Side::start_afresh() { worker_.reset(); }

}  // namespace p11emu::clients::verify
