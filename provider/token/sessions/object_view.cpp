#include "provider/token/sessions/object_view.h"

#include <tuple>

#include "provider/token/objects/creation.h"
#include "provider/token/objects/disclosure.h"
#include "provider/token/objects/modification.h"
#include "provider/token/objects/trust.h"

namespace p11emu::token {

const ObjectPtr& ObjectView::lookup(CK_OBJECT_HANDLE handle) {
  const ObjectPtr& object = cached_lookup(handle);
  if (login_ == nullptr && object != nullptr && object->needs_login()) [[unlikely]] {
    lookup_failure_ = CKR_USER_NOT_LOGGED_IN;
    return none_;
  }
  return object;
}

inline const ObjectPtr& ObjectView::cached_lookup(CK_OBJECT_HANDLE handle) {
  Cached& cached = cache_[handle % kCacheSize];
  if (cached.handle != handle || cached.object == nullptr || Snapshot::is_retired(*cached.object) ||
      (is_token_handle(handle) && cached.changes != token_.store().changes())) [[unlikely]] {
    refill(cached, handle);
  }
  return cached.object;
}

void ObjectView::refill(Cached& cached, CK_OBJECT_HANDLE handle) {
  const Result<Sighting> found = is_token_handle(handle)
                                     ? token_.token_objects().lookup(handle, viewer())
                                     : token_.session_objects().lookup(handle, viewer());
  if (!found.ok()) {
    cached = {};
    lookup_failure_ = found.status() == CKR_OBJECT_HANDLE_INVALID ? CKR_OK : found.status();
    return;
  }
  const auto& [snapshot, changes] = found.value();
  cached = {handle, changes, Snapshot::hold(snapshot, holder_)};
}

void ObjectView::drop_retired() {
  for (Cached& cached : cache_) {
    if (cached.object != nullptr && Snapshot::is_retired(*cached.object)) {
      cached = {};
    }
  }
}

Result<const AttributeSet*> ObjectView::attributes_of(CK_OBJECT_HANDLE handle) {
  const ObjectPtr& object = cached_lookup(handle);
  P11EMU_TRY(require(object != nullptr, CKR_OBJECT_HANDLE_INVALID));
  return &object->attributes();
}

void ObjectView::set_login(std::shared_ptr<const Login> login) {
  for (Cached& cached : cache_) {
    if (cached.object != nullptr && cached.object->needs_login()) {
      cached = {};
    }
  }
  login_ = std::move(login);
}

Authority ObjectView::authority() const {
  const auto is = [&](CK_USER_TYPE user) { return login_ != nullptr && login_->user == user; };
  return {.read_write = read_write_, .is_user = is(CKU_USER), .is_so = is(CKU_SO)};
}

Status ObjectView::check(const Blueprint& blueprint) {
  return check_blueprint(blueprint, authority());
}

Status ObjectView::create(std::span<const Blueprint> blueprints,
                          std::span<CK_OBJECT_HANDLE> handles) {
  std::vector<AttributeSet> objects;
  for (const Blueprint& blueprint : blueprints) {
    objects.push_back(P11EMU_TRY(build_object(blueprint, authority())));
  }
  return add(objects, handles);
}

// The token objects go first: only they can fail.
Status ObjectView::add(std::span<AttributeSet> objects, std::span<CK_OBJECT_HANDLE> handles) {
  std::vector<AttributeSet> to_store;
  std::ranges::copy_if(objects, std::back_inserter(to_store),
                       [](const AttributeSet& object) { return object.flag(CKA_TOKEN); });
  std::vector<CK_OBJECT_HANDLE> stored;
  if (!to_store.empty()) {
    stored = P11EMU_TRY(token_.token_objects().add(to_store, viewer()));
  }
  auto next_stored = stored.begin();
  std::ranges::transform(objects, handles.begin(), [&](AttributeSet& object) {
    return object.flag(CKA_TOKEN)
               ? *next_stored++
               : token_.session_objects().add(std::move(object), session_, viewer());
  });
  return CKR_OK;
}

Status ObjectView::run(const args::CreateObject& call) {
  const Blueprint blueprint{.requested = P11EMU_TRY(AttributeSet::from(call.attributes))};
  // NSS changes a certificate's trust by making a new object, and then reads the first that it
  // finds.
  std::vector<CK_OBJECT_HANDLE> replaced;
  if (blueprint.requested.flag(CKA_TOKEN)) {
    if (const AttributeSet search = same_trust_as(blueprint.requested); !search.empty()) {
      P11EMU_TRY(token_.token_objects().find(search, viewer(), replaced));
    }
  }
  for (const CK_OBJECT_HANDLE old : replaced) {
    // Another process may have replaced it since.
    if (const Result<const AttributeSet*> held = attributes_of(old); held.ok()) {
      P11EMU_TRY(require(held.value()->flag(CKA_DESTROYABLE) && held.value()->flag(CKA_MODIFIABLE),
                         CKR_ACTION_PROHIBITED));
    }
  }
  P11EMU_TRY(create({&blueprint, 1}, {&call.object, 1}));
  for (const CK_OBJECT_HANDLE old : replaced) {
    std::ignore = run(args::DestroyObject{old});
  }
  return CKR_OK;
}

Status ObjectView::run(const args::CopyObject& call) {
  const AttributeSet& original = *P11EMU_TRY(attributes_of(call.original));
  const AttributeSet changes = P11EMU_TRY(AttributeSet::from(call.changes));
  AttributeSet copy = P11EMU_TRY(copied(original, changes, authority()));
  return add({&copy, 1}, {&call.copy, 1});
}

Status ObjectView::run(const args::DestroyObject& call) {
  const Permission permission = [&](const AttributeSet& object) -> Status {
    P11EMU_TRY(authority().may_write(object));
    return require(object.flag(CKA_DESTROYABLE), CKR_ACTION_PROHIBITED);
  };
  return is_token_handle(call.object)
             ? token_.token_objects().destroy(call.object, viewer(), permission)
             : token_.session_objects().destroy(call.object, permission);
}

Status ObjectView::run(const args::GetObjectSize& call) {
  call.size = P11EMU_TRY(attributes_of(call.object))->encode().size();
  return CKR_OK;
}

Status ObjectView::run(const args::GetAttributes& call) {
  return read_attributes(*P11EMU_TRY(attributes_of(call.object)), call.attributes);
}

Status ObjectView::run(const args::SetAttributes& call) {
  P11EMU_TRY(attributes_of(call.object));
  const AttributeSet changes = P11EMU_TRY(AttributeSet::from(call.changes));
  const Change change = [&](const AttributeSet& object) {
    return modified(object, changes, authority());
  };
  return is_token_handle(call.object) ? token_.token_objects().modify(call.object, viewer(), change)
                                      : token_.session_objects().modify(call.object, change);
}

Status ObjectView::run(const args::FindInit& call) {
  P11EMU_TRY(require(!search_.has_value(), CKR_OPERATION_ACTIVE));
  std::vector<CK_OBJECT_HANDLE> found;
  const Result<AttributeSet> parsed = AttributeSet::from(call.match);
  // A template that contradicts itself matches nothing.
  if (parsed.status() != CKR_TEMPLATE_INCONSISTENT) {
    P11EMU_TRY(parsed.status());
    const AttributeSet& search = parsed.value();
    if (!search.has(CKA_TOKEN) || search.flag(CKA_TOKEN)) {
      P11EMU_TRY(token_.token_objects().find(search, viewer(), found));
    }
    if (!search.flag(CKA_TOKEN)) {
      token_.session_objects().find(search, viewer(), found);
    }
  }
  std::ranges::reverse(found);
  search_ = std::move(found);
  return CKR_OK;
}

Status ObjectView::run(const args::Find& call) {
  P11EMU_TRY(require(search_.has_value(), CKR_OPERATION_NOT_INITIALIZED));
  const std::size_t count = std::min(call.objects.size(), search_->size());
  std::copy_n(search_->rbegin(), count, call.objects.begin());
  search_->resize(search_->size() - count);
  call.found = count;
  return CKR_OK;
}

Status ObjectView::run(const args::FindFinal& /*call*/) {
  P11EMU_TRY(require(search_.has_value(), CKR_OPERATION_NOT_INITIALIZED));
  end_search();
  return CKR_OK;
}

}  // namespace p11emu::token
