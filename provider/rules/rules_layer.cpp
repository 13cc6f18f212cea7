#include "provider/rules/rules_layer.h"

#include <utility>

#include "provider/rules/appearance.h"
#include "provider/rules/judged_calls.h"

namespace p11emu::rules {
namespace {

class SessionlessCall final : public Evidence {
 public:
  explicit SessionlessCall(const Invocation& call)
      : Evidence(call.function), poll_(call.as<args::PollSlotEvent>()) {}

  [[nodiscard]] Fact fact(const Selector& selector) const override {
    return selector.topic == Topic::kBlocks && poll_ != nullptr ? Fact::of(poll_->blocks) : Fact();
  }

 private:
  const args::PollSlotEvent* poll_;
};

Status log_in(CallScope& scope, const args::Login& login) {
  if (const Rule* rule = scope.decide({scope.call.function}).rule) {
    return scope.settle(*rule);
  }
  args::Login standard = login;
  standard.user = scope.device.rulebook.profile().behaviour.standard("CKU", login.user);
  const Status status = scope.device.below.handle(scope.call.with(standard));
  // The host may have logged in to a wrapped module directly.
  if ((status.ok() || status == CKR_USER_ALREADY_LOGGED_IN) &&
      standard.user != CKU_CONTEXT_SPECIFIC) {
    scope.session->slot->login = standard.user == CKU_SO ? LoggedIn::kSo : LoggedIn::kUser;
  }
  return status;
}

Status log_out(CallScope& scope, const args::Logout& logout) {
  if (const Rule* rule = logout.is_imposed ? nullptr : scope.decide({Function::C_Logout}).rule) {
    return scope.settle(*rule);
  }
  P11EMU_TRY(scope.device.below.handle(scope.call));
  SlotState& slot = *scope.session->slot;
  slot.login = LoggedIn::kNone;
  ++slot.logouts;
  ++slot.handle_epoch;
  slot.footprints.forget_all();
  return CKR_OK;
}

}  // namespace

struct RulesLayer::Dispatch {
  Status operator()(const args::Login& login) const { return log_in(scope, login); }
  Status operator()(const args::Logout& logout) const { return log_out(scope, logout); }
  Status operator()(const args::GetOperationState& get) const { return layer.save(scope, get); }
  Status operator()(const args::SetOperationState& set) const { return layer.restore(scope, set); }

  template <class Other>
  Status operator()(const Other& arguments) const {
    if constexpr (requires { judge(scope, arguments); }) {
      return judge(scope, arguments);
    } else {
      return pass_unless_decided(scope, {scope.call.function});
    }
  }

  RulesLayer& layer;
  CallScope& scope;
};

RulesLayer::RulesLayer(std::unique_ptr<Layer> below, Layer& back_end, Attachment& device)
    : StackedLayer(std::move(below)),
      device_{Rulebook(device.profile()), this->below(), back_end, device} {}

Status RulesLayer::handle(const Invocation& call) {
  if (call.session == CK_INVALID_HANDLE) [[unlikely]] {
    return without_session(call);
  }
  if (call.as<args::CloseSession>() != nullptr) [[unlikely]] {
    return close(call);
  }
  if (const auto* batch = call.as<args::Batch>()) [[unlikely]] {
    return submit(call, *batch);
  }
  const auto session = sessions_.lock(call.session);
  if (!session || !session->slot) [[unlikely]] {
    return below().handle(call);
  }
  // A logout ends some operations and searches, and only the token knows which.
  if (const std::uint64_t logouts = session->slot->logouts;
      std::exchange(session->logouts, logouts) != logouts) [[unlikely]] {
    session->active = 0;
  }
  CallScope scope(device_, call, &*session);
  const Status status = std::visit(Dispatch{*this, scope}, call.arguments);
  // A short buffer leaves an operation going, so only a step can give another code for it.
  if (status.ok() || scope.is_ruled || status == CKR_BUFFER_TOO_SMALL) [[likely]] {
    return status;
  }
  return scope.recoded(status.code());
}

Status RulesLayer::without_session(const Invocation& call) {
  if (const auto* opening = call.as<args::OpenSession>()) {
    return open(call, *opening);
  }
  const auto* closing = call.as<args::CloseAllSessions>();
  const Rule* rule = device_.rulebook.decide(SessionlessCall(call)).rule;
  if (rule != nullptr && rule->code != CKR_OK && (closing == nullptr || !closing->ours_only)) {
    return CallScope(device_, call, nullptr).settle(*rule);
  }
  return sessions_.follow(call, [&] { return answer_as_device(device_.rulebook, below(), call); });
}

Status RulesLayer::open(const Invocation& call, const args::OpenSession& opening) {
  CallScope scope(device_, call, nullptr);
  std::shared_ptr<SlotState> slot;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(slots_, [](const auto& each) { return each.second.expired(); });
    slot = slots_[opening.slot].lock();
    if (!slot) {
      slots_[opening.slot] = slot = std::make_shared<SlotState>(opening.slot);
    }
    for (const auto& [id, state] : slots_) {
      scope.own_sessions += state.use_count();
    }
  }
  if (const Rule* rule = scope.decide({Function::C_OpenSession}).rule) {
    return scope.settle(*rule);
  }
  P11EMU_TRY(sessions_.follow(call, [&] { return below().handle(call); }));
  if (const auto session = sessions_.lock(opening.session)) {
    session->slot = std::move(slot);
    session->access =
        (opening.flags & CKF_RW_SESSION) != 0 ? Access::kReadWrite : Access::kReadOnly;
  }
  return CKR_OK;
}

Status RulesLayer::close(const Invocation& call) {
  std::weak_ptr<SlotState> slot;
  if (const auto session = sessions_.lock(call.session); session && session->slot) {
    CallScope scope(device_, call, &*session);
    if (const Rule* rule = scope.decide({Function::C_CloseSession}).rule) {
      return scope.settle(*rule);
    }
    slot = session->slot;
  }
  const Status status = sessions_.follow(call, [&] { return below().handle(call); });
  const std::lock_guard not_counted(mutex_);
  if (const std::shared_ptr<SlotState> others = slot.lock()) {
    ++others->handle_epoch;
  }
  return status;
}

Status RulesLayer::submit(const Invocation& call, const args::Batch& batch) {
  if (const auto session = sessions_.lock(call.session); session && session->slot) {
    CallScope scope(device_, call, &*session);
    if (const Rule* rule = scope.decide({Function::C_SubmitBatch}).rule) {
      return scope.settle(*rule);
    }
    if (judge_operations(scope, batch)) {
      return below().handle(call);
    }
  }
  Invocation in_parts = call;
  in_parts.refused_by = nullptr;
  return run_as_separate_calls(*this, in_parts, batch);
}

Status RulesLayer::save(CallScope& scope, const args::GetOperationState& get) {
  if (const Rule* rule = scope.decide({Function::C_GetOperationState}).rule) {
    return scope.settle(*rule);
  }
  const SessionState& session = *scope.session;
  P11EMU_TRY(require(!session.ivs[0] && !session.ivs[1], CKR_STATE_UNSAVEABLE));
  P11EMU_TRY(below().handle(scope.call));
  if (!get.state.is_size_query()) {
    saved_.remember(get.state.buffer(), session.running);
  }
  return CKR_OK;
}

Status RulesLayer::restore(CallScope& scope, const args::SetOperationState& set) {
  P11EMU_TRY(pass_unless_decided(scope, {Function::C_SetOperationState}));
  SessionState& session = *scope.session;
  session.running = saved_.recall(set.state);
  session.ivs = {};
  session.active &= CKF_FIND_OBJECTS;
  for_each_kind(~CK_FLAGS{0}, [&](OperationKind kind) {
    session.active |= session.running[kind].offer != nullptr ? flag_of(kind) : 0;
  });
  return CKR_OK;
}

}  // namespace p11emu::rules
