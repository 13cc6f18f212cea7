#include "provider/rules/stored_objects.h"

#include <array>

#include "common/cryptoki/attributes.h"
#include "provider/interface/hidden_session.h"
#include "provider/rules/binding.h"

namespace p11emu::rules {
namespace {

// A process that keeps its turn for longer is taken for stopped or dead.
constexpr std::chrono::seconds kLongestMaking(5);

}  // namespace

std::optional<std::size_t> ObjectReader::length(CK_OBJECT_HANDLE object,
                                                CK_ATTRIBUTE_TYPE type) const {
  std::array wanted = {CK_ATTRIBUTE{type, nullptr, 0}};
  const Status status = back_end.handle(
      {Function::C_GetAttributeValue, session, args::GetAttributes{object, wanted}});
  return status.ok() && wanted[0].ulValueLen != CK_UNAVAILABLE_INFORMATION
             ? std::optional(wanted[0].ulValueLen)
             : std::nullopt;
}

std::optional<SecretBytes> ObjectReader::value(CK_OBJECT_HANDLE object,
                                               CK_ATTRIBUTE_TYPE type) const {
  const std::optional<std::size_t> size = length(object, type);
  if (!size) {
    return std::nullopt;
  }
  SecretBytes bytes(*size);
  std::array wanted = {CK_ATTRIBUTE{type, bytes.data(), bytes.size()}};
  const Status status = back_end.handle(
      {Function::C_GetAttributeValue, session, args::GetAttributes{object, wanted}});
  if (!status.ok() || wanted[0].ulValueLen > bytes.size()) {
    return std::nullopt;
  }
  bytes.resize(wanted[0].ulValueLen);
  return bytes;
}

std::optional<CK_ULONG> ObjectReader::number(CK_OBJECT_HANDLE object,
                                             CK_ATTRIBUTE_TYPE type) const {
  const std::optional<SecretBytes> bytes = value(object, type);
  return bytes ? value_number(*bytes) : std::nullopt;
}

std::optional<ObjectFacts> ObjectReader::facts(CK_OBJECT_HANDLE object) const {
  ObjectFacts facts{.object_class = number(object, CKA_CLASS)};
  if (!facts.object_class) {
    return std::nullopt;
  }
  facts.key_type = number(object, CKA_KEY_TYPE);
  if (facts.key_type) {
    const CK_ATTRIBUTE_TYPE type = size_attribute_of_key(*facts.key_type);
    SecretBytes size = value(object, type).value_or(SecretBytes());
    facts.note_size(std::array{CK_ATTRIBUTE{type, size.data(), size.size()}});
    if (const auto allowed =
            reads_bindings ? value(object, CKA_ALLOWED_MECHANISMS) : std::nullopt) {
      facts.bound = bound_value_in(*allowed);
    }
  }
  return facts;
}

Footprint Footprints::of(CK_OBJECT_HANDLE object, const ObjectReader& reader) {
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(object); found != known_.end()) {
    return found->second;
  }
  return known_[object] = footprint_of(
             reader.facts(object).value_or(ObjectFacts()),
             [&](CK_ATTRIBUTE_TYPE type) { return reader.length(object, type).value_or(0); });
}

void Footprints::forget(CK_OBJECT_HANDLE object) {
  const std::lock_guard lock(mutex_);
  known_.erase(object);
}

void Footprints::forget_all() {
  const std::lock_guard lock(mutex_);
  known_.clear();
}

std::optional<std::vector<CK_OBJECT_HANDLE>> find_objects(Layer& token, CK_SESSION_HANDLE session,
                                                          Template match, std::size_t most) {
  constexpr std::size_t kAtOnce = 1024;
  if (!token.handle({Function::C_FindObjectsInit, session, args::FindInit{match}}).ok()) {
    return std::nullopt;
  }
  std::vector<CK_OBJECT_HANDLE> objects;
  Status status;
  for (CK_ULONG found = 1; found != 0 && status.ok() && objects.size() < most;) {
    const std::size_t so_far = objects.size();
    objects.resize(so_far + kAtOnce);
    status = token.handle(
        {Function::C_FindObjects, session, args::Find{std::span(objects).last(kAtOnce), found}});
    objects.resize(so_far + std::min<std::size_t>(found, kAtOnce));
  }
  objects.resize(std::min(objects.size(), most));
  static_cast<void>(token.handle({Function::C_FindObjectsFinal, session, args::FindFinal{}}));
  return status.ok() ? std::optional(std::move(objects)) : std::nullopt;
}

Census::Census(Layer& back_end, SharedLock& turn, CK_SLOT_ID slot, bool read_write)
    : back_end_(back_end), turn_(turn, kLongestMaking) {
  const CK_FLAGS flags = CKF_SERIAL_SESSION | (read_write ? CKF_RW_SESSION : 0);
  const Result<CK_SESSION_HANDLE> opened = open_hidden_session(back_end, slot, flags);
  session_ = opened.ok() ? opened.value() : CK_INVALID_HANDLE;
}

Census::~Census() {
  try {
    close_hidden_session(back_end_, session_);
  } catch (const std::bad_alloc&) {
    // The session then lasts until C_Finalize.
    session_ = CK_INVALID_HANDLE;
  }
}

std::optional<std::vector<CK_OBJECT_HANDLE>> Census::find(Template match) const {
  return find_objects(back_end_, session_, match);
}

std::optional<std::vector<CK_OBJECT_HANDLE>> Census::find_named(
    const CK_ATTRIBUTE& name, std::optional<CK_OBJECT_CLASS> object_class,
    std::optional<bool> is_stored) const {
  if (name.ulValueLen == 0) {
    return std::vector<CK_OBJECT_HANDLE>();
  }
  CK_BBOOL token = is_stored.value_or(false) ? CK_TRUE : CK_FALSE;
  std::vector match = {name};
  if (object_class) {
    match.push_back({CKA_CLASS, &*object_class, sizeof(CK_OBJECT_CLASS)});
  }
  if (is_stored) {
    match.push_back({CKA_TOKEN, &token, sizeof token});
  }
  return find(match);
}

}  // namespace p11emu::rules
