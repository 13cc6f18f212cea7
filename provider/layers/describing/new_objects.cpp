#include "provider/layers/describing/new_objects.h"

#include <cstring>

namespace p11emu {
namespace {

// These derive four keys, give them in their parameter, and leave the call's handle as it was.
constexpr bool derives_key_block(CK_MECHANISM_TYPE mechanism) {
  return mechanism == CKM_SSL3_KEY_AND_MAC_DERIVE || mechanism == CKM_TLS_KEY_AND_MAC_DERIVE ||
         mechanism == CKM_TLS12_KEY_AND_MAC_DERIVE || mechanism == CKM_TLS12_KEY_SAFE_DERIVE;
}

void for_each_of_key_block(ByteView parameter, const std::function<void(CK_OBJECT_HANDLE)>& visit) {
  // That of TLS 1.2 begins alike.
  CK_SSL3_KEY_MAT_PARAMS block{};
  if (parameter.size() >= sizeof block) {
    std::memcpy(&block, parameter.data(), sizeof block);
  }
  const CK_SSL3_KEY_MAT_OUT* keys = block.pReturnedKeyMaterial;
  if (keys != nullptr && block.ulMacSizeInBits != 0) {
    visit(keys->hClientMacSecret);
    visit(keys->hServerMacSecret);
  }
  if (keys != nullptr && block.ulKeySizeInBits != 0) {
    visit(keys->hClientKey);
    visit(keys->hServerKey);
  }
}

}  // namespace

void NewObjects::for_each_handle(const std::function<void(CK_OBJECT_HANDLE)>& visit) const {
  if (key_block) {
    for_each_of_key_block(*key_block, visit);
  }
  for (const CK_OBJECT_HANDLE* handle : handles) {
    if (handle != nullptr) {
      visit(*handle);
    }
  }
}

NewObjects new_objects_of(const args::DeriveKey& call) {
  NewObjects made{Function::C_DeriveKey, call.mechanism.type, {call.attributes}};
  if (derives_key_block(call.mechanism.type)) {
    made.key_block = call.mechanism.parameter;
  } else {
    made.handles[0] = call.key;
  }
  return made;
}

}  // namespace p11emu
