#include "clients/module/keys/keys.h"

#include <algorithm>
#include <utility>

#include "clients/module/keys/cloud_kms.h"
#include "clients/module/module_error.h"
#include "clients/module/throwaway_token.h"

namespace p11emu::clients {
namespace {

void find_by_name(const Session& session, DeviceKey& key) {
  if (!key.name.empty()) {
    const bool is_pair = key.public_handle != CK_INVALID_HANDLE;
    key.handle = find_only(session, is_pair ? CKO_PRIVATE_KEY : CKO_SECRET_KEY, key.name);
    key.public_handle = is_pair ? find_only(session, CKO_PUBLIC_KEY, key.name) : CK_INVALID_HANDLE;
  }
}

bool generates(const KeyRecipe& recipe) { return recipe.generator.has_value(); }

// Devices refuse with all kinds of code, so any failure is a reason to try the next way. Adds the
// failures of generating, which every device with such keys is meant for, to `refusals`.
std::optional<std::pair<DeviceKey, KeyRecipe>> first_that_works(
    const KeyMaker& maker, const Session& session, const std::vector<KeyRecipe>& recipes,
    std::vector<ModuleError>& refusals) {
  for (const KeyRecipe& recipe : recipes) {
    try {
      return std::pair(maker.make(session, recipe), recipe);
    } catch (const ModuleError& error) {
      if (!maker.guard().why_stopped().empty()) {
        throw;
      }
      if (recipe.generator || !std::ranges::any_of(recipes, generates)) {
        refusals.push_back(error);
      }
    }
  }
  return std::nullopt;
}

bool asks_for_session_key(const KeyRecipe& recipe) {
  return recipe.secret.contains(CKA_TOKEN) && recipe.secret.at(CKA_TOKEN) == Bytes{CK_FALSE};
}

bool asks_for_officer(const ModuleError& error) {
  return error.result() == CKR_USER_TYPE_INVALID || error.result() == CKR_USER_NOT_LOGGED_IN;
}

ModuleError explained(const Session& session, const std::vector<ModuleError>& refusals,
                      bool may_store) {
  const auto first = std::ranges::find_if(refusals, &ModuleError::is_refusal);
  if (first == refusals.end()) {
    return refusals.front();
  }
  const CK_RV result = first->result();
  if (may_store || result == CKR_MECHANISM_INVALID || result == CKR_USER_NOT_LOGGED_IN) {
    return *first;
  }
  return {"making a session key", result,
          session.is_logged_in()
              ? "; name a key of the token's with --key"
              : "; give the PIN with --pin or P11EMU_PIN, or name a key with --key"};
}

}  // namespace

Keys::Keys(const Session& session, const Token& token, Storage storage, std::vector<KeyUri> uris,
           NamedKey kind, ObjectGuard* guard)
    : session_(session),
      token_(token),
      storage_(storage),
      uris_(std::move(uris)),
      named_kind_(kind),
      named_(uris_.size()),
      maker_(token, guard) {
  find_named();
}

void Keys::find_named() {
  for (std::size_t index = 0; index < uris_.size(); ++index) {
    named_[index] = find_named_key(session_, uris_[index], named_kind_);
  }
}

std::optional<DeviceKey> Keys::named() const {
  return named_.empty() ? std::nullopt : std::optional(named_.front());
}

bool Keys::named_fits(const KeyKind& kind, bool needs_public_key) const {
  return std::ranges::any_of(
      named_, [&](const DeviceKey& key) { return fits(key, kind, needs_public_key); });
}

const DeviceKey& Keys::key_for(const KeyKind& kind, bool needs_public_key) {
  for (const DeviceKey& key : named_) {
    if (fits(key, kind, needs_public_key)) {
      return key;
    }
  }
  // One that was made for any place may be where this one is wanted.
  const KeyKind plain = plainest(kind);
  KeyKind anywhere = plain;
  anywhere.place = KeyPlace::kAny;
  if (const auto made = made_.find(anywhere);
      made != made_.end() && made->second.is_on_token == (kind.place == KeyPlace::kToken)) {
    return made->second;
  }
  if (!made_.contains(plain)) {
    made_.emplace(plain, make(kind, Making::kAnyWay).first);
  }
  return made_.at(plain);
}

// A device has room for few keys, so mechanisms share one where the recipes are the same.
KeyKind Keys::plainest(KeyKind kind) const {
  if (kind.narrow_type() == kind.type && !cloud_kms::algorithm_attribute(token_, kind)) {
    kind.mechanism = 0;
  }
  return kind;
}

std::pair<DeviceKey, KeyRecipe> Keys::make(const KeyKind& kind, Making how) {
  const bool stores = may_store() && kind.place != KeyPlace::kSession;
  const bool must_store = storage_ == Storage::kToken || kind.place == KeyPlace::kToken;
  if (must_store && !stores) {
    throw ModuleError("making a token key", CKR_SESSION_READ_ONLY, "; name one with --key");
  }
  std::vector<KeyRecipe> recipes = recipes_for(kind, on_host_, token_, next_number_, stores);
  std::erase_if(recipes, [&](const KeyRecipe& each) {
    return how == (generates(each) ? Making::kImporting : Making::kGenerating) ||
           (must_store && asks_for_session_key(each));
  });
  std::vector<ModuleError> refusals;
  auto made = first_that_works(maker_, session_, recipes, refusals);
  if (!made && storage_ == Storage::kThrowaway && stores && how == Making::kAnyWay &&
      std::ranges::any_of(refusals, asks_for_officer)) {
    std::erase_if(recipes, asks_for_session_key);
    become(CKU_SO);
    refusals.clear();
    made = first_that_works(maker_, session_, recipes, refusals);
    become(CKU_USER);
    find_made();
    if (made) {
      find_by_name(session_, made->first);
    }
  }
  if (!made) {
    throw explained(session_, refusals, stores);
  }
  auto& [key, recipe] = *made;
  if (generates(recipe)) {
    generated_.push_back(key);
  }
  if (key.is_on_token && !stores) {
    maker_.destroy(session_, key);
    throw ModuleError("making a session key", CKR_SESSION_READ_ONLY, "; the device stored it");
  }
  ++next_number_;
  has_made_token_objects_ = has_made_token_objects_ || key.is_on_token;
  if (!key.is_on_token) {
    key.name.clear();
  }
  return *made;
}

void Keys::destroy_made() {
  // A throwaway token goes as a whole, and its keys may be the security officer's to destroy.
  std::optional<ModuleError> failure;
  while (!made_.empty() && storage_ != Storage::kThrowaway) {
    try {
      maker_.destroy(session_, made_.extract(made_.begin()).mapped());
    } catch (const ModuleError& error) {
      failure = error;
    }
  }
  if (failure) {
    throw ModuleError(*failure);
  }
}

void Keys::become(CK_USER_TYPE user) const {
  P11EMU_CALL(session_, C_Logout, session_.handle());
  session_.log_in(user, ThrowawayToken::kPin);
}

// Logging out ends the handles of private objects.
void Keys::find_made() {
  for (auto& [kind, key] : made_) {
    find_by_name(session_, key);
  }
}

void Keys::find_again() {
  find_named();
  find_made();
  std::erase_if(made_, [](const auto& made) {
    return made.second.name.empty() || made.second.handle == CK_INVALID_HANDLE;
  });
}

}  // namespace p11emu::clients
