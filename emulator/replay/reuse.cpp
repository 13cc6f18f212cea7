#include "emulator/replay/reuse.h"

namespace p11emu {
namespace {

// CKU_CONTEXT_SPECIFIC: a key may demand this login for each use.
constexpr std::uint64_t kLoginForOneUse = 2;

}  // namespace

bool Reuse::spares(const TracedCall& traced, Purpose purpose) {
  if (traced.result != 0) {
    return false;
  }
  switch (purpose) {
    case Purpose::kOpenSession:
      if (pooled_sessions_ == 0) {
        return false;
      }
      --pooled_sessions_;
      return true;
    case Purpose::kCloseSession:
      pooled_sessions_ += kept_.sessions ? 1 : 0;
      return kept_.sessions;
    case Purpose::kLogin:
      return kept_.login && traced.detail != kLoginForOneUse &&
             !users_.insert(traced.detail).second;
    case Purpose::kLogout:
      return kept_.login;
    case Purpose::kBeginSearch:
    case Purpose::kContinueSearch:
      return kept_.handles && spares_search(traced, purpose);
    default:
      return false;
  }
}

bool Reuse::spares_search(const TracedCall& traced, Purpose purpose) {
  const std::pair searcher(traced.call.session, traced.call.thread);
  if (purpose == Purpose::kContinueSearch) {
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
