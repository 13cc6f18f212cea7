#include "provider/layers/describing/new_objects.h"

#include <cstring>
#include <span>

namespace p11emu {
namespace {

// These derive four keys, give them in their parameter, and leave the call's handle as it was.
constexpr bool derives_key_block(CK_MECHANISM_TYPE mechanism) {
  return mechanism == CKM_SSL3_KEY_AND_MAC_DERIVE || mechanism == CKM_TLS_KEY_AND_MAC_DERIVE ||
         mechanism == CKM_TLS12_KEY_AND_MAC_DERIVE || mechanism == CKM_TLS12_KEY_SAFE_DERIVE;
}

// All zeros if the parameter is too short.
template <class Structure>
Structure start_of(ByteView parameter) {
  Structure start{};
  if (parameter.size() >= sizeof start) {
    std::memcpy(&start, parameter.data(), sizeof start);
  }
  return start;
}

// The parameters of all mechanisms that derive a key block begin alike.
void for_each_of_key_block(ByteView parameter, bool with_placeholders,
                           const NewObjects::VisitHandle& visit) {
  const auto block = start_of<CK_SSL3_KEY_MAT_PARAMS>(parameter);
  const CK_SSL3_KEY_MAT_OUT* keys = block.pReturnedKeyMaterial;
  if (keys != nullptr && (with_placeholders || block.ulMacSizeInBits != 0)) {
    visit(keys->hClientMacSecret);
    visit(keys->hServerMacSecret);
  }
  if (keys != nullptr && (with_placeholders || block.ulKeySizeInBits != 0)) {
    visit(keys->hClientKey);
    visit(keys->hServerKey);
  }
}

template <class Parameters>
std::span<const CK_DERIVED_KEY> additional_keys_in(ByteView parameter) {
  const auto given = start_of<Parameters>(parameter);
  return {given.pAdditionalDerivedKeys,
          given.pAdditionalDerivedKeys == nullptr ? 0 : given.ulAdditionalDerivedKeys};
}

std::span<const CK_DERIVED_KEY> additional_keys_of(const NewObjects& made) {
  switch (made.mechanism) {
    case CKM_SP800_108_COUNTER_KDF:
    case CKM_SP800_108_DOUBLE_PIPELINE_KDF:
      return additional_keys_in<CK_SP800_108_KDF_PARAMS>(made.parameter);
    case CKM_SP800_108_FEEDBACK_KDF:
      return additional_keys_in<CK_SP800_108_FEEDBACK_KDF_PARAMS>(made.parameter);
    default:
      return {};
  }
}

void visit_handles(const NewObjects& made, bool with_placeholders,
                   const NewObjects::VisitHandle& visit) {
  if (derives_key_block(made.mechanism)) {
    for_each_of_key_block(made.parameter, with_placeholders, visit);
  }
  for (const CK_OBJECT_HANDLE* handle : made.handles) {
    if (handle != nullptr) {
      visit(*handle);
    }
  }
}

}  // namespace

void NewObjects::for_each_handle(const VisitHandle& visit) const {
  visit_handles(*this, /*with_placeholders=*/false, visit);
}

void NewObjects::for_each_possible_handle(const VisitHandle& visit) const {
  visit_handles(*this, /*with_placeholders=*/true, visit);
  for (const CK_DERIVED_KEY& key : additional_keys_of(*this)) {
    if (key.phKey != nullptr) {
      visit(*key.phKey);
    }
  }
}

NewObjects new_objects_of(const args::DeriveKey& call) {
  const CK_MECHANISM_TYPE type = call.mechanism.type;
  return {.function = Function::C_DeriveKey,
          .mechanism = type,
          .templates = {call.attributes},
          .handles = {derives_key_block(type) ? nullptr : call.key},
          .parameter = call.mechanism.parameter};
}

}  // namespace p11emu
