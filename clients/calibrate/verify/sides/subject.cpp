#include "clients/calibrate/verify/sides/subject.h"

#include <atomic>
#include <cstdlib>

#include "clients/measure/callers/start_together.h"
#include "common/cryptoki/lists.h"
#include "emulator/clock.h"
#include "emulator/shared/host_cores.h"

namespace p11emu::clients::verify {
namespace {

constexpr std::size_t kMostObjectsCopied = 10'000;

// Without the advice that follows it.
std::string call_and_code(const ModuleError& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find(';')));
}

// A module whose server has crashed answers nothing more, which counts as a crash of its own.
void end_if_cut_off(const Session& session) {
  CK_SESSION_INFO info{};
  const CK_RV result = session->C_GetSessionInfo(session.handle(), &info);
  if (result == CKR_DEVICE_ERROR || result == CKR_DEVICE_REMOVED) {
    std::_Exit(EXIT_FAILURE);
  }
}

Duration lateness_of(const Module& module) {
  return Duration(
      static_cast<double>(module.statistics().value_or(DeviceStatistics()).late_nanoseconds));
}

}  // namespace

Subject::Subject(const Connection& connection, const std::vector<KeyUri>& keys)
    : connection_(connection),
      keys_(connection.keys(keys, NamedKey::kSecretOrPair)),
      session_flags_(connection.session_flags()),
      is_logged_in_(connection.has_pin()),
      callers_{{connection.session()}} {}

std::vector<ListedMechanism> Subject::mechanisms() const {
  const Module& module = connection_.module();
  const CK_SLOT_ID slot = connection_.token().slot;
  std::vector<CK_MECHANISM_TYPE> types;
  check("C_GetMechanismList", read_list(types, [&](CK_MECHANISM_TYPE* data, CK_ULONG& count) {
          return module->C_GetMechanismList(slot, data, &count);
        }));
  std::vector<ListedMechanism> listed;
  for (const CK_MECHANISM_TYPE type : std::set(types.begin(), types.end())) {
    module->C_GetMechanismInfo(slot, type, &listed.emplace_back(ListedMechanism{type}).info);
  }
  return listed;
}

Nameplate Subject::nameplate() const {
  Nameplate found{.library = {}, .token = connection_.token().info};
  P11EMU_CALL(connection_.module(), C_GetInfo, &found.library);
  return found;
}

Circumstances Subject::circumstances() const {
  Circumstances found{session_flags_, is_logged_in_};
  refusal_of([&] { found.objects = connection_.session().find({}, kMostObjectsCopied).size(); });
  return found;
}

void Subject::copy(const Circumstances& original) {
  const Session& session = connection_.session();
  session_flags_ = original.session_flags;
  is_logged_in_ = original.is_logged_in;
  if (!is_logged_in_) {
    session->C_Logout(session.handle());
  }
  const Attributes filler = {{CKA_CLASS, bytes_of<CK_OBJECT_CLASS>(CKO_DATA)},
                             {CKA_PRIVATE, {CK_FALSE}}};
  auto list = as_template(filler);
  CK_OBJECT_HANDLE made = CK_INVALID_HANDLE;
  // A twin that refuses such objects goes without them.
  for (std::size_t count = 0;
       count < original.objects &&
       session->C_CreateObject(session.handle(), list.data(), list.size(), &made) == CKR_OK;) {
    ++count;
  }
}

std::string Subject::answer(const Question& question) {
  std::string answer;
  bool has_logged_out = false;
  {
    Exam exam(connection_, keys_, lacking_, session_flags_);
    try {
      question.put(exam);
      answer = exam.observed().empty() ? "CKR_OK" : "CKR_OK and " + exam.observed();
    } catch (const ModuleError& error) {
      answer = call_and_code(error);
    } catch (const Unasked&) {
      answer.clear();
    }
    has_logged_out = exam.has_logged_out();
  }
  end_if_cut_off(connection_.session());
  if (has_logged_out && is_logged_in_) {
    connection_.log_in();
    static_cast<void>(connection_.remove_token_objects());
    keys_.find_again();
  }
  return answer;
}

Turn Subject::take_turn(std::span<const Work> works, const Deck& deck, std::size_t callers) {
  Turn turn;
  try {
    add_callers(callers);
    callers == 1 ? time_alone(works, deck, turn) : time_together(works, deck, turn);
  } catch (const ModuleError& error) {
    turn.failure = call_and_code(error);
    for (const Caller& caller : callers_) {
      caller.session.abandon_operations();
    }
  } catch (const UsageError& error) {
    turn.failure = error.what();
  }
  return turn;
}

void Subject::add_callers(std::size_t wanted) {
  while (callers_.size() < wanted) {
    callers_.push_back(
        {sessions_.emplace_back(connection_.module(), connection_.token().slot, session_flags_)});
  }
}

OperationMaker Subject::maker_for(const Work& work) {
  if (work.chore == Chore::kStep) {
    return prepare_for_callers(work.step, keys_, buffers_);
  }
  return [this, chore = work.chore](const Session& session) {
    return [this, chore, &session] {
      if (chore == Chore::kLogin) {
        connection_.log_in();
      } else if (chore == Chore::kSession) {
        const Session other(session.module(), connection_.token().slot, session_flags_);
      } else {
        CK_OBJECT_CLASS wanted = CKO_SECRET_KEY;
        CK_ATTRIBUTE match{CKA_CLASS, &wanted, sizeof wanted};
        static_cast<void>(session.find({&match, 1}, 1));
      }
    };
  };
}

const Performance& Subject::ready_for(Caller& caller, const Work& work) {
  if (!makers_.contains(work)) {
    makers_.emplace(work, maker_for(work));
  }
  if (!caller.ready.contains(work)) {
    caller.ready.emplace(work, makers_.at(work)(caller.session));
  }
  return caller.ready.at(work);
}

void Subject::time_alone(std::span<const Work> works, const Deck& deck, Turn& turn) {
  RealClock clock;
  const Session& session = connection_.session();
  const Duration queued_before = time_queued_for_processor();
  const Instant first_start = clock.now();
  turn.timings.reserve(deck.size());
  for (const std::uint8_t index : deck) {
    const Performance& operation = ready_for(callers_[0], works[index]);
    if (works[index].chore == Chore::kLogin) {
      P11EMU_CALL(session, C_Logout, session.handle());
    }
    const Duration late_before = lateness_of(connection_.module());
    const Instant start = clock.now();
    operation();
    const Duration time = clock.now() - start;
    turn.timings.push_back({time, lateness_of(connection_.module()) - late_before});
  }
  turn.elapsed = clock.now() - first_start;
  turn.queued = time_queued_for_processor() - queued_before;
  if (!deck.empty() && works[deck[0]].chore == Chore::kLogin) {
    keys_.find_again();
  }
}

void Subject::time_together(std::span<const Work> works, const Deck& deck, Turn& turn) {
  for (Caller& caller : callers_) {
    for (const std::uint8_t index : deck) {
      ready_for(caller, works[index]);
    }
  }
  RealClock clock;
  std::atomic<std::size_t> next = 0;
  Instant start;
  auto threads = start_together(
      callers_.size(), [&] { start = clock.now(); },
      [&](std::size_t index) {
        for (std::size_t card = next++; card < deck.size(); card = next++) {
          callers_[index].ready.at(works[deck[card]])();
        }
      });
  for (auto& thread : threads) {
    thread.get();
  }
  turn.elapsed = clock.now() - start;
}

}  // namespace p11emu::clients::verify
