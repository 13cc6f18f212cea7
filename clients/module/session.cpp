#include "clients/module/session.h"

#include <array>

#include "clients/module/module_error.h"

namespace p11emu::clients {

Session::Session(const Library& module, CK_SLOT_ID slot, CK_FLAGS flags) : module_(module) {
  P11EMU_CALL(module, C_OpenSession, slot, CKF_SERIAL_SESSION | flags, nullptr, nullptr, &handle_);
}

Session::~Session() { module_->C_CloseSession(handle_); }

void Session::log_in(CK_USER_TYPE user, std::string_view pin) const {
  const CK_RV result = module_->C_Login(handle_, user, c_text(pin), pin.size());
  check("C_Login", result == CKR_USER_ALREADY_LOGGED_IN ? CKR_OK : result);
}

bool Session::is_logged_in() const {
  CK_SESSION_INFO info{};
  return module_->C_GetSessionInfo(handle_, &info) == CKR_OK &&
         info.state != CKS_RO_PUBLIC_SESSION && info.state != CKS_RW_PUBLIC_SESSION;
}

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
  return module_->C_GetAttributeValue(handle_, object, &wanted, 1) == CKR_OK ? std::optional(value)
                                                                             : std::nullopt;
}

std::vector<CK_BYTE> Session::read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE attribute) const {
  std::vector<CK_BYTE> value(4096);
  CK_ATTRIBUTE wanted{attribute, value.data(), value.size()};
  const CK_RV result = module_->C_GetAttributeValue(handle_, object, &wanted, 1);
  value.resize(result == CKR_OK ? wanted.ulValueLen : 0);
  return value;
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
  finish(module_->C_DigestFinal, module_->C_Digest);
  finish(module_->C_EncryptFinal, module_->C_Encrypt);
  finish(module_->C_DecryptFinal, module_->C_Decrypt);
  finish(module_->C_SignFinal, module_->C_Sign);
}

}  // namespace p11emu::clients
