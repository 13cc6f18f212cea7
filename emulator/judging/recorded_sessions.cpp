#include "emulator/judging/recorded_sessions.h"

#include <utility>

namespace p11emu {

std::optional<Circumstances::Progress> RecordedSessions::progress_before(const Running& running,
                                                                         const Call& call) const {
  if (call.kind == CallKind::kSingle || (in_order_ && call.kind == CallKind::kInit)) {
    return Circumstances::Progress();
  }
  return in_order_ ? running.progress : std::nullopt;
}

void RecordedSessions::advance(Running& running, const Call& call) const {
  if (!in_order_ || call.kind == CallKind::kSingle || call.outcome != Outcome::kDone) {
    return;
  }
  if (call.kind == CallKind::kInit) {
    running.progress = Circumstances::Progress();
  } else if (call.kind == CallKind::kFinal) {
    running.progress.reset();
  } else if (running.progress) {
    running.progress->input = running.progress->input + call.in.size;
    running.progress->has_update = true;
  }
}

void RecordedSessions::follow(const TracedCall& traced) {
  using enum Function;
  const Function function = traced.call.function;
  const bool succeeded = traced.result == CKR_OK;
  if (function == C_Initialize) {
    has_seen_start_ = succeeded;
  } else if (function == C_OpenSession && succeeded) {
    open(traced);
  } else if (function == C_InitToken && succeeded && tokens_.contains(traced.slot)) {
    tokens_[traced.slot] = {};
  } else if (function == C_CloseAllSessions && succeeded) {
    for (auto each = sessions_.begin(); each != sessions_.end();) {
      const auto& [handle, session] = *each++;
      if (session.slot == nullptr || session.slot->id == traced.slot) {
        close(handle);
      }
    }
  } else if ((function == C_CloseSession && succeeded) ||
             traced.result == CKR_SESSION_HANDLE_INVALID) {
    close(traced.call.session);
  } else if (const auto found = sessions_.find(traced.call.session); found != sessions_.end()) {
    Session& session = found->second;
    if (session.slot != nullptr) {
      follow_login(traced, *session.slot);
    }
    if (function == C_SetOperationState ||
        (traced.injected && traced.result == CKR_OPERATION_ACTIVE)) {
      session.active.reset();
      session.operations = {};
    } else if (session.active) {
      const bool begins =
          succeeded && (traced.call.kind == CallKind::kInit || function == C_FindObjectsInit);
      session.active = (*session.active | (begins ? traced.uses : 0)) & ~traced.ends;
    }
    if (traced.ends != 0) {
      session.running(traced.call.operation.role).is_refused = false;
    }
  }
}

void RecordedSessions::end() {
  for (const auto& [id, slot] : slots_) {
    slot.token->end_session_objects(process_, 0);
  }
  sessions_ = {};
  slots_.clear();
}

void RecordedSessions::open(const TracedCall& traced) {
  close(traced.call.session);
  Session& session = sessions_[traced.call.session];
  if (!in_order_) {
    return;
  }
  Slot& slot = slots_[traced.slot];
  if (slot.sessions++ == 0) {
    slot.id = traced.slot;
    slot.token = &tokens_[traced.slot];
    slot.login = has_seen_start_ ? std::optional(rules::LoggedIn::kNone) : std::nullopt;
  }
  session.slot = &slot;
  session.active = 0;
  session.logouts = slot.logouts;
  session.access = access_asked_by(traced);
}

void RecordedSessions::close(std::uint64_t handle) {
  const auto closed = sessions_.extract(handle);
  if (Slot* slot = closed ? closed.mapped().slot : nullptr) {
    if (closed.mapped().has_made_objects) {
      slot->token->end_session_objects(process_, closed.key());
    }
    slot->logouts += --slot->sessions == 0 ? 1 : 0;
  }
}

void RecordedSessions::follow_login(const TracedCall& traced, Slot& slot) const {
  using rules::LoggedIn;
  const Function function = traced.call.function;
  const std::optional<LoggedIn> before = slot.login;
  if (function == Function::C_Logout && traced.result == CKR_OK) {
    log_out(slot);
  } else if ((function == Function::C_Login || function == Function::C_LoginUser) &&
             traced.detail != CKU_CONTEXT_SPECIFIC &&
             (traced.result == CKR_OK || traced.result == CKR_USER_ALREADY_LOGGED_IN)) {
    slot.login = traced.detail == CKU_SO     ? std::optional(LoggedIn::kSo)
                 : traced.detail == CKU_USER ? std::optional(LoggedIn::kUser)
                                             : std::nullopt;
  } else if (traced.injected && traced.result == CKR_USER_NOT_LOGGED_IN) {
    log_out(slot);
    slot.login.reset();
  }
  slot.login_changed = slot.login != before ? traced.end() : slot.login_changed;
}

void RecordedSessions::log_out(Slot& slot) const {
  slot.login = rules::LoggedIn::kNone;
  ++slot.logouts;
  slot.token->end_private_session_objects(process_);
}

}  // namespace p11emu
