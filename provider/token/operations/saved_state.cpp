// C_GetOperationState and C_SetOperationState. A saved state is a header, libcrypto's context for
// the digest, and a checksum of both against accidents. It is in the host's byte order.
#include <cstring>

#include "provider/token/crypto/checksum.h"
#include "provider/token/operations/operation_slot.h"
#include "provider/token/operations/operations.h"

namespace p11emu::token {
namespace {

constexpr std::uint16_t kVersion = 1;
// The standard speaks of saving no others.
constexpr CK_FLAGS kSavableKinds = CKF_ENCRYPT | CKF_DECRYPT | CKF_DIGEST | CKF_SIGN | CKF_VERIFY;

struct Header {
  std::uint16_t version;
  std::uint16_t in_parts;
  std::uint32_t mechanism;
};

Result<SecretBytes> encode(const OperationSlot::DigestState& state) {
  const Header header{kVersion, state.in_parts, static_cast<std::uint32_t>(state.mechanism)};
  SecretBytes saved(sizeof header);
  std::memcpy(saved.data(), &header, sizeof header);
  saved.insert(saved.end(), state.hasher.begin(), state.hasher.end());
  return with_checksum(saved);
}

Result<OperationSlot::DigestState> decode(ByteView saved) {
  constexpr std::size_t kMaxSize = 1024;
  P11EMU_TRY(require(saved.size() <= kMaxSize, CKR_SAVED_STATE_INVALID));
  const ByteView body = P11EMU_TRY(without_checksum(saved, CKR_SAVED_STATE_INVALID));
  Header header{};
  P11EMU_TRY(require(body.size() > sizeof header, CKR_SAVED_STATE_INVALID));
  std::memcpy(&header, body.data(), sizeof header);
  P11EMU_TRY(require(header.version == kVersion, CKR_SAVED_STATE_INVALID));
  return OperationSlot::DigestState{header.mechanism, header.in_parts != 0,
                                    body.subspan(sizeof header)};
}

}  // namespace

Status Operations::run(const args::GetOperationState& call, ObjectAccess& /*objects*/) {
  CK_FLAGS active = 0;
  for_each_kind(~CK_FLAGS{0}, [&](OperationKind kind) {
    active |= (*slots_)[kind].active() ? flag_of(kind) : 0;
  });
  P11EMU_TRY(require((active & kSavableKinds) != 0, CKR_OPERATION_NOT_INITIALIZED));
  // A state that left out one of the operations would not restore the session.
  P11EMU_TRY(require(active == CKF_DIGEST, CKR_STATE_UNSAVEABLE));
  const OperationSlot& digest = (*slots_)[OperationKind::kDigest];
  return call.state.write(P11EMU_TRY(encode(P11EMU_TRY(digest.save_digest()))));
}

Status Operations::run(const args::SetOperationState& call, ObjectAccess& /*objects*/) {
  // Built apart, so that a bad state leaves the session as it was.
  OperationSlot restored;
  P11EMU_TRY(restored.restore_digest(P11EMU_TRY(decode(call.state))));
  P11EMU_TRY(require(
      call.encryption_key == CK_INVALID_HANDLE && call.authentication_key == CK_INVALID_HANDLE,
      CKR_KEY_NOT_NEEDED));
  abort(~CK_FLAGS{0});
  (*slots_)[OperationKind::kDigest] = std::move(restored);
  return CKR_OK;
}

}  // namespace p11emu::token
