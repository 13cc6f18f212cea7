#include "provider/proxy/second_session_layer.h"

#include <algorithm>

#include "provider/interface/batch.h"
#include "provider/interface/dual_step.h"
#include "provider/interface/hidden_session.h"

namespace p11emu {
namespace {

constexpr std::array<CK_FLAGS, 4> kDualPairs = {CKF_DIGEST | CKF_ENCRYPT, CKF_DECRYPT | CKF_DIGEST,
                                                CKF_SIGN | CKF_ENCRYPT, CKF_DECRYPT | CKF_VERIFY};

}  // namespace

Status SecondSessionLayer::handle(const Invocation& call) {
  if (const auto* batch = call.as<args::Batch>()) {
    return run_as_separate_calls(*this, call, *batch);
  }
  // A logout destroys private session keys, and some modules crash if a thread is using one.
  if (const auto* logout = call.as<args::Logout>(); logout != nullptr && logout->is_imposed) {
    return sessions_.while_none_is_used([&] { return below().handle(call); });
  }
  if (const auto pair = sessions_.lock(call.session)) {
    if (call.as<args::CloseSession>() == nullptr) {
      return on_session(call, pair);
    }
    close_hidden_session(below(), std::exchange(*pair, {}).second);
  } else if (call.session != CK_INVALID_HANDLE) {
    // A hidden session, the host's own, or one that a forked child has inherited.
    return CKR_SESSION_HANDLE_INVALID;
  }
  P11EMU_TRY(sessions_.follow(call, [&] { return below().handle(call); }));
  if (const auto* token = call.as<args::GetTokenInfo>()) {
    token->info.flags |= CKF_DUAL_CRYPTO_OPERATIONS;
  }
  return CKR_OK;
}

Status SecondSessionLayer::on_session(const Invocation& call, const Session& pair) {
  if (const auto* beginning = call.as<args::Begin>()) {
    P11EMU_TRY(begin(call, beginning->kind, pair));
    if (beginning->kind == OperationKind::kVerify) {
      pair->signature_first = beginning->signature.has_value();
    }
    return CKR_OK;
  }
  if (const auto* step = call.as<args::Step>()) {
    const Status status = send(call, *pair, flag_of(step->kind));
    pair->active &= step->ends_operation(status) ? ~flag_of(step->kind) : ~0UL;
    return status;
  }
  if (const auto* dual = call.as<args::DualStep>()) {
    const Status status = dual_step(call, *dual, *pair);
    return dual->ends_operations(status) ? abort(call, {dual->kinds(), status}, *pair) : status;
  }
  if (const auto* aborting = call.as<args::Abort>()) {
    return abort(call, *aborting, *pair);
  }
  if (const auto* login = call.as<args::Login>();
      login != nullptr && login->user == CKU_CONTEXT_SPECIFIC) {
    return send(call, *pair, pair->active & (CKF_SIGN | CKF_DECRYPT));
  }
  const CK_FLAGS hidden = pair->active & pair->on_second;
  if (call.as<args::GetOperationState>() != nullptr && hidden != 0) {
    return CKR_STATE_UNSAVEABLE;
  }
  if (call.as<args::SetOperationState>() != nullptr) {
    P11EMU_TRY(below().handle(call));
    P11EMU_TRY(abort(call, {hidden, CKR_OK}, *pair));
    // Only the module knows what it restored.
    *pair = {pair->second};
    return CKR_OK;
  }
  return send(call, *pair, operations_at_stake(call.arguments));
}

// Sends the call to the session that has operations of this kind.
Status SecondSessionLayer::send(const Invocation& call, const Pair& pair, CK_FLAGS kind) {
  const bool hidden = (pair.on_second & kind) != 0;
  return hidden ? below().handle(call.on(pair.second)) : below().handle(call);
}

Status SecondSessionLayer::begin(const Invocation& call, OperationKind kind, const Session& pair) {
  const CK_FLAGS flag = flag_of(kind);
  const bool idle = (pair->active & flag) == 0;
  pair->on_second &= idle ? ~flag : ~0UL;
  Status status = send(call, *pair, flag);
  if (status == CKR_OPERATION_ACTIVE && idle &&
      std::ranges::count(kDualPairs, pair->active | flag) != 0) {
    P11EMU_TRY(ensure_hidden_session(below(), call, pair.slot(), pair->second));
    pair->on_second |= flag;
    status = send(call, *pair, flag);
  }
  pair->active |= status.ok() ? flag : 0;
  return status;
}

Status SecondSessionLayer::dual_step(const Invocation& call, const args::DualStep& dual,
                                     Pair& pair) {
  // Size queries go to the cipher alone even so: NSS's softokn feeds them to the hash.
  if ((pair.on_second & dual.kinds()) == 0 && !dual.output.is_size_query()) {
    if (const Status native = below().handle(call); native != CKR_FUNCTION_NOT_SUPPORTED) {
      return native;
    }
  }
  P11EMU_TRY(require((pair.active & dual.kinds()) == dual.kinds(), CKR_OPERATION_NOT_INITIALIZED));
  return run_as_two_updates(dual, [&](args::Step step) {
    step.signature_first = step.kind == OperationKind::kVerify && pair.signature_first;
    return send(call.with(step), pair, flag_of(step.kind));
  });
}

Status SecondSessionLayer::abort(const Invocation& call, const args::Abort& abort, Pair& pair) {
  const CK_FLAGS hidden = abort.kinds & pair.on_second;
  if (hidden != 0) {
    P11EMU_TRY(send(call.with(args::Abort{hidden, CKR_OK}), pair, hidden));
  }
  const Status status = below().handle(call.with(args::Abort{abort.kinds & ~hidden, abort.result}));
  pair.active &= status == abort.result ? ~abort.kinds : ~hidden;
  return status;
}

}  // namespace p11emu
