#include "clients/module/session.h"

#include <array>

#include "clients/module/module_error.h"

namespace p11emu::clients {

Session::Session(const Library& module, CK_SLOT_ID slot, CK_FLAGS flags)
    : functions_(&module.functions()) {
  P11EMU_CALL(module, C_OpenSession, slot, CKF_SERIAL_SESSION | flags, nullptr, nullptr, &handle_);
}

Session::~Session() { functions_->C_CloseSession(handle_); }

std::vector<CK_OBJECT_HANDLE> Session::find(std::span<CK_ATTRIBUTE> match,
                                            std::size_t at_most) const {
  std::vector<CK_OBJECT_HANDLE> found(at_most);
  CK_ULONG count = 0;
  P11EMU_CALL(*this, C_FindObjectsInit, handle_, match.data(), match.size());
  P11EMU_CALL(*this, C_FindObjects, handle_, found.data(), found.size(), &count);
  P11EMU_CALL(*this, C_FindObjectsFinal, handle_);
  found.resize(count);
  return found;
}

std::optional<CK_ULONG> Session::number(CK_OBJECT_HANDLE object,
                                        CK_ATTRIBUTE_TYPE attribute) const {
  CK_ULONG value = 0;
  CK_ATTRIBUTE wanted{attribute, &value, sizeof value};
  return functions_->C_GetAttributeValue(handle_, object, &wanted, 1) == CKR_OK
             ? std::optional(value)
             : std::nullopt;
}

void Session::abandon_operations() const {
  // Version 2 has no call that cancels, and a new session would need a second login. So finish
  // them: in several parts, or in one where the device has no other way.
  const auto finish = [this](CK_C_DigestFinal last_part, CK_C_Digest whole) {
    std::array<CK_BYTE, 256> bytes{};
    CK_ULONG size = bytes.size();
    if (last_part(handle_, bytes.data(), &size) == CKR_FUNCTION_NOT_SUPPORTED) {
      size = bytes.size();
      whole(handle_, bytes.data(), 0, bytes.data(), &size);
    }
  };
  finish(functions_->C_DigestFinal, functions_->C_Digest);
  finish(functions_->C_EncryptFinal, functions_->C_Encrypt);
  finish(functions_->C_DecryptFinal, functions_->C_Decrypt);
  finish(functions_->C_SignFinal, functions_->C_Sign);
}

}  // namespace p11emu::clients
