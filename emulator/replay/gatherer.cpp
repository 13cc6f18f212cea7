#include "emulator/replay/gatherer.h"

#include <algorithm>

namespace p11emu {
namespace {

constexpr OperationSet kCoalesced = operations::kDigest | operations::kSign | operations::kVerify;

bool asks_size(const TracedCall& traced) {
  return traced.result == CKR_OK ? traced.call.outcome == Outcome::kSizeQuery
                                 : traced.detail == kFailedSizeQuery;
}

std::optional<Interruption> interruption_by(const TracedCall& traced) {
  if (traced.call.kind == CallKind::kDualUpdate) {
    return Interruption::dual_update(traced.call.second.role, asks_size(traced));
  }
  if (traced.call.function == Function::C_DigestKey) {
    return Interruption::digest_key();
  }
  return traced.call.function == Function::C_GetOperationState
             ? std::optional(Interruption::get_operation_state())
             : std::nullopt;
}

}  // namespace

void Gatherer::pass(const TracedCall& traced, std::vector<Call>& sent) {
  const Function function = traced.call.function;
  logouts_ += function == Function::C_Logout ? 1 : 0;
  const auto session = sessions_.find(traced.call.session);
  const bool starts_afresh = traced.result == CKR_OK && (function == Function::C_CloseSession ||
                                                         function == Function::C_OpenSession ||
                                                         function == Function::C_SetOperationState);
  if (traced.call.kind == CallKind::kInit) {
    begin(traced);
  } else if (session != sessions_.end() && starts_afresh) {
    sessions_.erase(session);
  } else if (session != sessions_.end()) {
    pass_in_session(traced, session->second, sent);
    return;
  }
  sent.push_back(traced.call);
}

void Gatherer::begin(const TracedCall& traced) {
  const Call& call = traced.call;
  if (traced.result != CKR_OK || (traced.uses & kCoalesced) == 0) {
    return;
  }
  Gatherings& gatherings = sessions_[call.session];
  std::erase_if(gatherings, [&](const Gathering& each) {
    return each.slot == traced.uses && each.thread == call.thread;
  });
  if (can_coalesce(call.operation)) {
    // In the order in which the layer flushes them.
    gatherings.insert(std::ranges::upper_bound(gatherings, traced.uses, {}, &Gathering::slot),
                      {traced.uses, call.thread, call.session, call.operation,
                       Coalescer(capacity_, call.operation.role, logouts_)});
  }
}

void Gatherer::pass_in_session(const TracedCall& traced, Gatherings& gatherings,
                               std::vector<Call>& sent) const {
  const Call& call = traced.call;
  // The thread's own operation, or else one that another thread began.
  const auto find = [&](OperationSet slots) {
    const auto in_slot = [&](const Gathering& each) { return (each.slot & slots) != 0; };
    const auto own = std::ranges::find_if(gatherings, [&](const Gathering& each) {
      return in_slot(each) && each.thread == call.thread;
    });
    return own != gatherings.end() ? own : std::ranges::find_if(gatherings, in_slot);
  };

  if (const auto interruption = interruption_by(traced)) {
    for (Gathering& gathering : gatherings) {
      if (gathering.coalescer.must_flush_before(*interruption)) {
        gathering.flush(sent);
      }
    }
    sent.push_back(call);
  } else if (const auto gathering = find(traced.uses); gathering == gatherings.end()) {
    sent.push_back(call);
  } else if (call.kind == CallKind::kUpdate) {
    update(call, *gathering, sent);
  } else {
    const Coalescer::Ending ending = call.kind == CallKind::kFinal
                                         ? gathering->coalescer.finish(asks_size(traced))
                                         : gathering->coalescer.finish_whole();
    if (ending.after_update) {
      sent.push_back(gathering->update_of(ending.held));
    }
    sent.push_back(call);
    if (ending.as_single_part) {
      sent.back().kind = CallKind::kSingle;
      sent.back().function = function_of(CallKind::kSingle, call.operation.role);
      sent.back().in = {ending.held};
    }
  }

  for (const OperationSet slot : {operations::kDigest, operations::kSign, operations::kVerify}) {
    if ((traced.ends & slot) != 0 && find(slot) != gatherings.end()) {
      gatherings.erase(find(slot));
    }
  }
}

void Gatherer::update(const Call& call, Gathering& gathering, std::vector<Call>& sent) const {
  if (gathering.coalescer.notices_logout(logouts_)) {
    gathering.flush(sent);
    sent.push_back(call);
  } else if (call.outcome == Outcome::kDone) {
    const Coalescer::Division division = gathering.coalescer.update(call.in.size);
    if (!division.fill.empty()) {
      sent.push_back(gathering.update_of(capacity_));
    }
    if (!division.pass.empty()) {
      sent.push_back(gathering.update_of(division.pass));
      sent.back().in.offset = (call.in.offset + division.fill.count()) % kWidestBus;
    }
  }
}

void Gatherer::Gathering::flush(std::vector<Call>& sent) {
  if (const ByteCount held = coalescer.flush(); !held.empty()) {
    sent.push_back(update_of(held));
  }
}

}  // namespace p11emu
