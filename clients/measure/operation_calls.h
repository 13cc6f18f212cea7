#pragma once

#include "clients/module/session.h"
#include "emulator/call.h"

namespace p11emu::clients {

// The standard's functions for encrypting, decrypting, hashing or signing, under one set of names.
// All throw ModuleError.
class OperationCalls {
 public:
  OperationCalls(const Session& session, Role role, CK_MECHANISM mechanism, CK_OBJECT_HANDLE key)
      : session_(session), role_(role), mechanism_(mechanism), key_(key) {}

  // Init and one call. Returns the size of the output.
  std::size_t whole(ByteSpan in, ByteSpan out) const;

  void begin() const;
  void update(ByteSpan in, ByteSpan out) const;
  void finish(ByteSpan out) const;

 private:
  [[nodiscard]] CK_SESSION_HANDLE handle() const { return session_.handle(); }

  const Session& session_;
  Role role_;
  CK_MECHANISM mechanism_;
  CK_OBJECT_HANDLE key_;
};

}  // namespace p11emu::clients
