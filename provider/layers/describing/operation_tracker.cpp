#include "provider/layers/describing/operation_tracker.h"

#include <array>
#include <utility>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/key_bits.h"
#include "provider/layers/describing/operation_names.h"
#include "provider/layers/describing/priced_objects.h"

namespace p11emu {
namespace {

constexpr std::size_t kIdentifiedPerSession = 32;
// Room for a 32768-bit modulus.
constexpr std::size_t kLongestSizeAttribute = 4096;

bool may_free_handles(const Invocation& call) {
  return call.as<args::DestroyObject>() != nullptr || call.as<args::CloseSession>() != nullptr ||
         call.as<args::CloseAllSessions>() != nullptr || call.as<args::Logout>() != nullptr;
}

}  // namespace

Status OperationTracker::handle(const Invocation& call) {
  P11EMU_TRY(sessions_.follow(call, [&] { return below().handle(call); }));
  if (const auto* begin = call.as<args::Begin>()) {
    note_begun(call, *begin);
  } else {
    note(call);
  }
  return CKR_OK;
}

// The three functions that every operation passes are flattened: where `driver.call` is zero, the
// time that C_*Init spends here has no delay to hide in.
[[gnu::flatten]] Operation OperationTracker::identify(CK_SESSION_HANDLE session,
                                                      CK_MECHANISM_TYPE mechanism, Role role,
                                                      CK_OBJECT_HANDLE key,
                                                      TracedObject* described) {
  const auto state = sessions_.lock(session);
  if (!state) {
    if (described != nullptr) {
      *described = {key};
    }
    return unsized_operation(mechanism, role);
  }
  const Keyed& keyed = look_up(*state, session, mechanism, role, key);
  if (described != nullptr && key != CK_INVALID_HANDLE) {
    *described = keyed.key;
  }
  return keyed.operation;
}

const OperationTracker::Keyed& OperationTracker::look_up(SessionState& state,
                                                         CK_SESSION_HANDLE session,
                                                         CK_MECHANISM_TYPE mechanism, Role role,
                                                         CK_OBJECT_HANDLE key) {
  const std::uint64_t epoch = handle_epoch_ + (objects_ != nullptr ? objects_->epoch() : 0);
  if (std::exchange(state.handle_epoch, epoch) != epoch ||
      state.identified.size() > kIdentifiedPerSession) {
    state.identified.clear();
  }
  for (const auto& [known, keyed] : state.identified) {
    if (known == mechanism && keyed.key.handle == key && keyed.operation.role == role) {
      return keyed;
    }
  }
  return learn(state, session, mechanism, role, key);
}

[[gnu::noinline]] const OperationTracker::Keyed& OperationTracker::learn(
    SessionState& state, CK_SESSION_HANDLE session, CK_MECHANISM_TYPE mechanism, Role role,
    CK_OBJECT_HANDLE key) {
  const Operation unsized = unsized_operation(mechanism, role);
  const std::optional<CK_ATTRIBUTE_TYPE> sized_by = size_attribute_of(unsized.algorithm);
  Keyed keyed{unsized, {key}};
  bool is_seen = key == CK_INVALID_HANDLE;
  if (objects_ == nullptr) {
    keyed.operation = sized_by ? sized_for(unsized, read_size(session, key, *sized_by)) : unsized;
    is_seen = keyed.operation != unsized || !sized_by;
    if (tells_token_keys_ && key != CK_INVALID_HANDLE) {
      const std::optional<bool> is_stored = is_token_object(keys_, session, key);
      keyed.operation.token_key = is_stored.value_or(false);
      is_seen = is_seen && is_stored.has_value();
    }
  } else if (!is_seen) {
    keyed.key = objects_->describe(session, key, Detail::kWhole);
    const rules::ObjectFacts& facts = keyed.key.facts;
    const bool suits = facts.key_type && size_attribute_of_key(*facts.key_type) == sized_by;
    keyed.operation = suits ? sized_for(unsized, facts) : unsized;
    keyed.operation.token_key = keyed.key.flag(CKA_TOKEN).value_or(false);
    is_seen = facts.object_class.has_value();
  }
  return is_seen ? state.identified.emplace_back(Identified{mechanism, keyed}).keyed
                 : state.unseen = keyed;
}

[[gnu::flatten]] Operation OperationTracker::current(CK_SESSION_HANDLE session, OperationKind kind,
                                                     TracedObject* described) {
  const auto state = sessions_.lock(session);
  if (!state) {
    return {};
  }
  const Keyed& keyed = state->operations[kind];
  if (described != nullptr && keyed.key.handle != CK_INVALID_HANDLE) {
    *described = keyed.key;
  }
  return keyed.operation;
}

ByteCount OperationTracker::signature_size(CK_SESSION_HANDLE session) {
  const auto state = sessions_.lock(session);
  return state ? state->signature_size : ByteCount();
}

[[gnu::flatten]] void OperationTracker::note_begun(const Invocation& call,
                                                   const args::Begin& begin) {
  const auto state = sessions_.lock(call.session);
  if (!state) {
    return;
  }
  if (begin.signature) {
    state->signature_size = ByteCount(begin.signature->size());
  }
  if (objects_ == nullptr && call.description != nullptr) {
    state->operations[begin.kind].operation = call.description->operation;
  } else {
    state->operations[begin.kind] =
        look_up(*state, call.session, begin.mechanism.type, role_of(begin.kind), begin.key);
  }
}

void OperationTracker::note(const Invocation& call) {
  if (const auto* get = call.as<args::GetOperationState>();
      get != nullptr && !get->state.is_size_query()) {
    remember_saved(call.session, get->state.buffer());
  } else if (const auto* set = call.as<args::SetOperationState>()) {
    recall_saved(call.session, set->state);
  } else if (may_free_handles(call)) {
    ++handle_epoch_;
  }
}

rules::ObjectFacts OperationTracker::read_size(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key,
                                               CK_ATTRIBUTE_TYPE type) {
  alignas(CK_ULONG) std::array<std::uint8_t, kLongestSizeAttribute> value{};
  const bool is_number = type == CKA_VALUE_LEN || type == CKA_PARAMETER_SET;
  std::array attribute = {
      CK_ATTRIBUTE{type, value.data(), is_number ? sizeof(CK_ULONG) : value.size()}};
  const Status status =
      keys_.handle({Function::C_GetAttributeValue, session, args::GetAttributes{key, attribute}});
  rules::ObjectFacts facts;
  if (status.ok() && attribute[0].ulValueLen <= value.size()) {
    facts.note_size(attribute);
  }
  return facts;
}

void OperationTracker::remember_saved(CK_SESSION_HANDLE session, ByteView state) {
  if (const auto source = sessions_.lock(session)) {
    saved_.remember(state, source->operations);
  }
}

void OperationTracker::recall_saved(CK_SESSION_HANDLE session, ByteView state) {
  if (const auto target = sessions_.lock(session)) {
    target->operations = saved_.recall(state);
  }
}

}  // namespace p11emu
