#include "provider/proxy/cancelling_layer.h"

#include <algorithm>

#include "provider/interface/hidden_session.h"
#include "provider/interface/secret_bytes.h"

namespace p11emu {

Status CancellingLayer::handle(const Invocation& call) {
  if (const auto routes = sessions_.lock(call.session)) {
    if (call.as<args::CloseSession>() == nullptr) {
      return on_session(call, routes);
    }
    close_hidden_session(below(), routes->keeper);
    const CK_SESSION_HANDLE worker = std::exchange(routes->worker, CK_INVALID_HANDLE);
    if (std::ranges::count(routes->homes.slots, worker) == 0) {
      close_hidden_session(below(), worker);
    }
    routes->active = 0;
    close_spent_workers(*routes);
    *routes = {};
  }
  return sessions_.follow(call, [&] { return below().handle(call); });
}

Status CancellingLayer::on_session(const Invocation& call, const Session& routes) {
  const auto ending = [&](CK_FLAGS kinds, bool ends, Status status) {
    routes->active &= ends ? ~kinds : ~0UL;
    return status;
  };
  if (const auto* beginning = call.as<args::Begin>()) {
    return begin(call, beginning->kind, routes);
  }
  if (const auto* part = call.as<args::Step>()) {
    const Status status = step(call, part->kind, *routes);
    return ending(flag_of(part->kind), part->ends_operation(status), status);
  }
  if (const auto* message = call.as<args::MessageStep>()) {
    const Status status = step(call, message->kind, *routes);
    return ending(flag_of(message->kind), message->part == MessagePart::kClose && status.ok(),
                  status);
  }
  // If these two fail, a module may or may not go on. The layer above aborts a dual call's halves.
  if (call.as<args::DigestKey>() != nullptr) {
    return step(call, OperationKind::kDigest, *routes);
  }
  if (const auto* dual = call.as<args::DualStep>()) {
    P11EMU_TRY(require((routes->abandoned & dual->kinds()) == 0, CKR_OPERATION_NOT_INITIALIZED));
    // The layer above then makes two updates of it.
    P11EMU_TRY(require(routes->homes[dual->cipher] == routes->homes[dual->hash],
                       CKR_FUNCTION_NOT_SUPPORTED));
    return step(call, dual->cipher, *routes);
  }
  if (const auto* aborting = call.as<args::Abort>()) {
    return abort(call, *aborting, *routes);
  }
  return on_whole_session(call, routes);
}

Status CancellingLayer::begin(const Invocation& call, OperationKind kind, const Session& routes) {
  const CK_FLAGS flag = flag_of(kind);
  if (routes->diverted && (routes->active & flag) == 0) {
    close_spent_workers(*routes);
    P11EMU_TRY(prepare(call, routes, routes->worker));
    routes->homes[kind] = routes->worker;
  }
  P11EMU_TRY(send(call, routes->homes[kind]));
  routes->active |= flag;
  routes->abandoned &= ~flag;
  return CKR_OK;
}

Status CancellingLayer::step(const Invocation& call, OperationKind kind, const Routes& routes) {
  P11EMU_TRY(require((routes.abandoned & flag_of(kind)) == 0, CKR_OPERATION_NOT_INITIALIZED));
  return send(call, routes.homes[kind]);
}

Status CancellingLayer::on_whole_session(const Invocation& call, const Session& routes) {
  if (call.as<args::Find>() != nullptr || call.as<args::FindFinal>() != nullptr) {
    return send(call, routes->search_home);
  }
  if (const auto* login = call.as<args::Login>();
      login != nullptr && login->user == CKU_CONTEXT_SPECIFIC) {
    CK_SESSION_HANDLE home = routes->keeper;
    for_each_kind(routes->active & (CKF_SIGN | CKF_SIGN_RECOVER | CKF_DECRYPT),
                  [&](OperationKind kind) { home = routes->homes[kind]; });
    return send(call, home);
  }
  const bool restores = call.as<args::SetOperationState>() != nullptr;
  CK_SESSION_HANDLE& home =
      restores || call.as<args::GetOperationState>() != nullptr ? routes->worker : routes->keeper;
  if (call.as<args::GetSessionInfo>() == nullptr && call.as<args::Logout>() == nullptr) {
    P11EMU_TRY(prepare(call, routes, home));
  }
  P11EMU_TRY(send(call, home));
  if (call.as<args::FindInit>() != nullptr) {
    routes->search_home = home;
  } else if (restores) {
    routes->active = 0;
    close_spent_workers(*routes);
    routes->abandoned = 0;
    routes->homes.slots.fill(home);
    routes->restored = true;
  }
  return CKR_OK;
}

Status CancellingLayer::abort(const Invocation& call, const args::Abort& abort, Routes& routes) {
  const Status cancelled = below().handle(call.with(args::Abort{abort.kinds, CKR_OK}));
  if (cancelled.ok()) {
    routes.active &= ~abort.kinds;
    return abort.result;
  }
  // An application that asked to cancel may hear that it failed. An error ends the operation.
  if (cancelled != CKR_FUNCTION_NOT_SUPPORTED &&
      (cancelled != CKR_OPERATION_CANCEL_FAILED || abort.result.ok())) {
    return cancelled;
  }
  for_each_kind(abort.kinds & (routes.restored ? ~routes.abandoned : routes.active),
                [&](OperationKind kind) { end(call, kind, routes); });
  if ((abort.kinds & CKF_FIND_OBJECTS) != 0) {
    static_cast<void>(send(call.with(args::FindFinal{}), routes.search_home));
  }
  close_spent_workers(routes);
  return abort.result;
}

// Those that can be finished without a key are, which needs no other session.
void CancellingLayer::end(const Invocation& call, OperationKind kind, Routes& routes) {
  const CK_SESSION_HANDLE home = routes.homes[kind];
  routes.active &= ~flag_of(kind);
  if (is_message_based(kind)) {
    static_cast<void>(send(call.with(args::MessageStep{kind, MessagePart::kClose}), home));
    return;
  }
  if (kind == OperationKind::kDigest) {
    constexpr CK_ULONG kLongestDigest = 1024;
    SecretBytes discarded(kLongestDigest);
    CK_ULONG size = discarded.size();
    const Status status =
        send(call.with(args::Step{kind, Part::kFinal, {}, {discarded.data(), size}}), home);
    if (status.ok() || status == CKR_OPERATION_NOT_INITIALIZED) {
      return;
    }
  }
  routes.abandoned |= flag_of(kind);
  routes.diverted = true;
  routes.worker = routes.worker == home ? CK_INVALID_HANDLE : routes.worker;
}

// A worker that has been replaced stays until its other operations have ended.
void CancellingLayer::close_spent_workers(Routes& routes) {
  for (const CK_SESSION_HANDLE home : routes.homes.slots) {
    CK_FLAGS kinds = 0;
    for_each_kind(
        ~0UL, [&](OperationKind kind) { kinds |= routes.homes[kind] == home ? flag_of(kind) : 0; });
    if (home != CK_INVALID_HANDLE && home != routes.worker && (routes.active & kinds) == 0) {
      close_hidden_session(below(), home);
      for_each_kind(kinds, [&](OperationKind kind) { routes.homes[kind] = CK_INVALID_HANDLE; });
      routes.abandoned |= kinds;
    }
  }
}

Status CancellingLayer::send(const Invocation& call, CK_SESSION_HANDLE home) {
  return home == CK_INVALID_HANDLE ? below().handle(call) : below().handle(call.on(home));
}

// Until the session is diverted, both hidden ones are CK_INVALID_HANDLE, which stands for it.
Status CancellingLayer::prepare(const Invocation& call, const Session& routes,
                                CK_SESSION_HANDLE& hidden) {
  return routes->diverted ? ensure_hidden_session(below(), call, routes.slot(), hidden) : CKR_OK;
}

}  // namespace p11emu
