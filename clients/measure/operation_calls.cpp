#include "clients/measure/operation_calls.h"

#include "clients/module/module_error.h"

namespace p11emu::clients {

std::size_t OperationCalls::whole(ByteSpan in, ByteSpan out) const {
  begin();
  CK_ULONG size = out.size();
  if (role_ == Role::kEncrypt) {
    P11EMU_CALL(session_, C_Encrypt, handle(), in.data(), in.size(), out.data(), &size);
  } else if (role_ == Role::kDecrypt) {
    P11EMU_CALL(session_, C_Decrypt, handle(), in.data(), in.size(), out.data(), &size);
  } else if (role_ == Role::kDigest) {
    P11EMU_CALL(session_, C_Digest, handle(), in.data(), in.size(), out.data(), &size);
  } else {
    P11EMU_CALL(session_, C_Sign, handle(), in.data(), in.size(), out.data(), &size);
  }
  return size;
}

void OperationCalls::begin() const {
  CK_MECHANISM mechanism = mechanism_;
  if (role_ == Role::kEncrypt) {
    P11EMU_CALL(session_, C_EncryptInit, handle(), &mechanism, key_);
  } else if (role_ == Role::kDecrypt) {
    P11EMU_CALL(session_, C_DecryptInit, handle(), &mechanism, key_);
  } else if (role_ == Role::kDigest) {
    P11EMU_CALL(session_, C_DigestInit, handle(), &mechanism);
  } else {
    P11EMU_CALL(session_, C_SignInit, handle(), &mechanism, key_);
  }
}

void OperationCalls::update(ByteSpan in, ByteSpan out) const {
  CK_ULONG size = out.size();
  if (role_ == Role::kEncrypt) {
    P11EMU_CALL(session_, C_EncryptUpdate, handle(), in.data(), in.size(), out.data(), &size);
  } else if (role_ == Role::kDecrypt) {
    P11EMU_CALL(session_, C_DecryptUpdate, handle(), in.data(), in.size(), out.data(), &size);
  } else if (role_ == Role::kDigest) {
    P11EMU_CALL(session_, C_DigestUpdate, handle(), in.data(), in.size());
  } else {
    P11EMU_CALL(session_, C_SignUpdate, handle(), in.data(), in.size());
  }
}

void OperationCalls::finish(ByteSpan out) const {
  CK_ULONG size = out.size();
  if (role_ == Role::kEncrypt) {
    P11EMU_CALL(session_, C_EncryptFinal, handle(), out.data(), &size);
  } else if (role_ == Role::kDecrypt) {
    P11EMU_CALL(session_, C_DecryptFinal, handle(), out.data(), &size);
  } else if (role_ == Role::kDigest) {
    P11EMU_CALL(session_, C_DigestFinal, handle(), out.data(), &size);
  } else {
    P11EMU_CALL(session_, C_SignFinal, handle(), out.data(), &size);
  }
}

}  // namespace p11emu::clients
