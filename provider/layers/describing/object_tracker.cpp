#include "provider/layers/describing/object_tracker.h"

#include "provider/interface/hidden_session.h"
#include "provider/layers/describing/new_objects.h"

namespace p11emu {
namespace {

// For each token. Past it, all are asked about again.
constexpr std::size_t kMostKnownObjects = 65536;

}  // namespace

// One overload for each kind of call that matters, once it has succeeded.
struct ObjectTracker::Watcher {
  template <class Change>
  void with_token(Change change) const {
    const std::lock_guard lock(tracker.mutex_);
    if (Token* token = tracker.token_of(call.session)) {
      change(*token);
    }
  }

  void forget(CK_OBJECT_HANDLE handle) const {
    with_token([&](Token& token) { tracker.forget(token, handle); });
  }

  void operator()(const args::OpenSession& open) const {
    const std::lock_guard lock(tracker.mutex_);
    Token& token = tracker.tokens_[open.slot];
    token.slot = open.slot;
    token.sessions += tracker.sessions_.insert_or_assign(open.session, &token).second ? 1 : 0;
  }
  void operator()(const args::CloseAllSessions& close) const {
    const std::lock_guard lock(tracker.mutex_);
    if (const auto found = tracker.tokens_.find(close.slot); found != tracker.tokens_.end()) {
      Token& token = found->second;
      std::erase_if(tracker.sessions_, [&](const auto& each) { return each.second == &token; });
      token.sessions = 0;
      ++token.closes;
      ++token.logouts;
    }
  }
  void operator()(const args::InitToken& init) const {
    const std::lock_guard lock(tracker.mutex_);
    Token& token = tracker.tokens_[init.slot];
    token = {.slot = init.slot, .sessions = token.sessions};
    ++tracker.epoch_;
  }
  void operator()(const args::Login& /*login*/) const {
    with_token([](Token& token) { token.wants_inventory = !token.has_listed_private; });
  }
  void operator()(const args::Logout& /*logout*/) const {
    with_token([](Token& token) { ++token.logouts; });
  }
  void operator()(const args::DestroyObject& destroy) const { forget(destroy.object); }
  void operator()(const args::SetAttributes& set) const { forget(set.object); }

  // A handle that a logout or a session's end has freed comes back only here, or as a new object's.
  void operator()(const args::Find& find) const {
    with_token([&](Token& token) {
      for (const CK_OBJECT_HANDLE handle :
           find.objects.first(std::min(find.found, find.objects.size()))) {
        const auto found = token.objects.find(handle);
        if (found == token.objects.end()) {
          continue;
        }
        const Known& known = found->second;
        if ((known.closes != token.closes && known.object.flag(CKA_TOKEN) != true) ||
            (known.logouts != token.logouts && known.object.flag(CKA_PRIVATE) != false)) {
          tracker.forget(token, handle);
        }
      }
    });
  }

  template <class Other>
  void operator()(const Other& arguments) const {
    if constexpr (requires { new_objects_of(arguments); }) {
      new_objects_of(arguments).for_each_possible_handle(
          [&](CK_OBJECT_HANDLE made) { forget(made); });
    }
  }

  ObjectTracker& tracker;
  const Invocation& call;
};

Status ObjectTracker::handle(const Invocation& call) {
  // Beforehand, since another thread may be given the handle as soon as it is closed.
  if (call.as<args::CloseSession>() != nullptr) [[unlikely]] {
    const std::lock_guard lock(mutex_);
    if (const auto closing = sessions_.extract(call.session)) {
      Token& token = *closing.mapped();
      ++token.closes;
      token.logouts += --token.sessions == 0 ? 1 : 0;
    }
  }
  P11EMU_TRY(below().handle(call));
  std::visit(Watcher{*this, call}, call.arguments);
  return CKR_OK;
}

TracedObject ObjectTracker::describe(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle,
                                     Detail detail) {
  std::unique_lock lock(mutex_);
  Token* token = token_of(session);
  if (token == nullptr || handle == CK_INVALID_HANDLE) {
    return {handle};
  }
  if (const auto found = token->objects.find(handle);
      found != token->objects.end() && found->second.detail >= detail) {
    return found->second.object;
  }
  lock.unlock();
  const TracedObject object = read_object(below(), session, handle, detail, redactor_);
  // An object that cannot be seen now may be seen after a login.
  if (object.facts.object_class) {
    lock.lock();
    remember(*token, object, detail);
  }
  return object;
}

void ObjectTracker::learn(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle,
                          const TracedTemplate& given) {
  const rules::ObjectFacts& facts = given.facts;
  if (handle == CK_INVALID_HANDLE || !facts.object_class || !facts.key_type || !facts.bits) {
    return;
  }
  TracedObject object = object_made_by(given);
  object.handle = handle;
  const std::lock_guard lock(mutex_);
  if (Token* token = token_of(session)) {
    remember(*token, object, Detail::kWhole);
  }
}

std::optional<Inventory> ObjectTracker::take_inventory(CK_SESSION_HANDLE session) {
  std::unique_lock lock(mutex_);
  Token* token = token_of(session);
  if (token == nullptr || !std::exchange(token->wants_inventory, false)) [[likely]] {
    return std::nullopt;
  }
  const CK_SLOT_ID slot = token->slot;
  lock.unlock();

  CK_SESSION_INFO info{};
  if (!below().handle({Function::C_GetSessionInfo, session, args::GetSessionInfo{info}}).ok()) {
    return std::nullopt;
  }
  // The program's session may be in the middle of a search.
  const Result<CK_SESSION_HANDLE> own = open_hidden_session(below(), slot, info.flags);
  if (!own.ok()) {
    return std::nullopt;
  }
  const auto handles = find_token_objects(below(), own.value());
  close_hidden_session(below(), own.value());
  if (!handles) {
    return std::nullopt;
  }
  Inventory inventory{handles->size(),
                      info.state == CKS_RO_USER_FUNCTIONS || info.state == CKS_RW_USER_FUNCTIONS};
  if (handles->size() <= most_listed_) {
    for (const CK_OBJECT_HANDLE handle : *handles) {
      inventory.objects.push_back(describe(session, handle, Detail::kWhole));
    }
  }
  lock.lock();
  token->has_listed_private = inventory.sees_private;
  return inventory;
}

ObjectTracker::Token* ObjectTracker::token_of(CK_SESSION_HANDLE session) {
  const auto found = sessions_.find(session);
  return found == sessions_.end() ? nullptr : found->second;
}

void ObjectTracker::forget(Token& token, CK_OBJECT_HANDLE handle) {
  if (token.objects.erase(handle) != 0) {
    ++epoch_;
  }
}

void ObjectTracker::remember(Token& token, const TracedObject& object, Detail detail) {
  if (token.objects.size() == kMostKnownObjects) {
    token.objects.clear();
    ++epoch_;
  }
  token.objects.insert_or_assign(object.handle, Known{object, detail, token.closes, token.logouts});
}

}  // namespace p11emu
