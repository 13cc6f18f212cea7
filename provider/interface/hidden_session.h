// Sessions that a layer opens for itself, and that the application never sees.
#pragma once

#include "provider/interface/layer.h"

namespace p11emu {

// `flags` should be those of the application's session, since a read-only one would keep the
// security officer out.
inline Result<CK_SESSION_HANDLE> open_hidden_session(Layer& below, CK_SLOT_ID slot,
                                                     CK_FLAGS flags) {
  CK_SESSION_HANDLE opened = CK_INVALID_HANDLE;
  // Not on the application's session, or the layers below would not note the new one.
  P11EMU_TRY(below.handle(
      {Function::C_OpenSession, CK_INVALID_HANDLE, args::OpenSession{slot, flags, opened}}));
  return opened;
}

// Unless `hidden` is a session already, opens one beside that of `call`.
inline Status ensure_hidden_session(Layer& below, const Invocation& call, CK_SLOT_ID slot,
                                    CK_SESSION_HANDLE& hidden) {
  if (hidden != CK_INVALID_HANDLE) {
    return CKR_OK;
  }
  CK_SESSION_INFO own{};
  P11EMU_TRY(below.handle(call.with(args::GetSessionInfo{own})));
  hidden = P11EMU_TRY(open_hidden_session(below, slot, own.flags));
  return CKR_OK;
}

// Does nothing for CK_INVALID_HANDLE.
inline void close_hidden_session(Layer& below, CK_SESSION_HANDLE hidden) {
  if (hidden != CK_INVALID_HANDLE) {
    static_cast<void>(below.handle({Function::C_CloseSession, hidden, args::CloseSession{}}));
  }
}

}  // namespace p11emu
