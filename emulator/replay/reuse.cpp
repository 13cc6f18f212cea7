#include "emulator/replay/reuse.h"

namespace p11emu {

bool Reuse::spares(const TracedCall& traced) {
  if (traced.result != CKR_OK) {
    return false;
  }
  switch (traced.call.function) {
    case Function::C_OpenSession:
      if (pooled_sessions_ == 0) {
        return false;
      }
      --pooled_sessions_;
      return true;
    case Function::C_CloseSession:
      pooled_sessions_ += kept_.sessions ? 1 : 0;
      return kept_.sessions;
    case Function::C_Login:
    case Function::C_LoginUser:
      // A key may demand the context-specific login for each use.
      return kept_.login && traced.detail != CKU_CONTEXT_SPECIFIC &&
             !users_.insert(traced.detail).second;
    case Function::C_Logout:
      return kept_.login;
    case Function::C_FindObjectsInit:
    case Function::C_FindObjects:
    case Function::C_FindObjectsFinal:
      return kept_.handles && spares_search(traced);
    default:
      return false;
  }
}

bool Reuse::spares_search(const TracedCall& traced) {
  const std::pair searcher(traced.call.session, traced.call.thread);
  if (traced.call.function != Function::C_FindObjectsInit) {
    return traced.ends != 0 ? repeating_.erase(searcher) > 0 : repeating_.contains(searcher);
  }
  if (traced.detail == 0 || searches_.insert(traced.detail).second) {
    repeating_.erase(searcher);
    return false;
  }
  repeating_.insert(searcher);
  return true;
}

}  // namespace p11emu
