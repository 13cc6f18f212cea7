// C_GetOperationState and C_SetOperationState. A saved state is a header, libcrypto's context for
// the digest, and a checksum of both against accidents. It is in the host's byte order.
#include <algorithm>
#include <cstring>

#include "provider/token/crypto/hash.h"
#include "provider/token/operations/operation_slot.h"
#include "provider/token/operations/operations.h"

namespace p11emu::token {
namespace {

constexpr std::uint16_t kVersion = 1;
constexpr std::size_t kChecksumSize = 8;

struct Header {
  std::uint16_t version;
  std::uint16_t in_parts;
  std::uint32_t mechanism;
};

Result<HashValue> checksum(ByteView bytes) { return find_hash(CKM_SHA256)->of(bytes); }

Result<SecretBytes> encode(const OperationSlot::DigestState& state) {
  const Header header{kVersion, state.in_parts, static_cast<std::uint32_t>(state.mechanism)};
  SecretBytes saved(sizeof header);
  std::memcpy(saved.data(), &header, sizeof header);
  saved.insert(saved.end(), state.hasher.begin(), state.hasher.end());
  const HashValue sum = P11EMU_TRY(checksum(saved));
  saved.insert(saved.end(), sum.begin(), sum.begin() + kChecksumSize);
  return saved;
}

Result<OperationSlot::DigestState> decode(ByteView saved) {
  constexpr std::size_t kMaxSize = 1024;
  Header header{};
  P11EMU_TRY(require(saved.size() > sizeof header + kChecksumSize && saved.size() <= kMaxSize,
                     CKR_SAVED_STATE_INVALID));
  const ByteView body = saved.first(saved.size() - kChecksumSize);
  const HashValue sum = P11EMU_TRY(checksum(body));
  std::memcpy(&header, body.data(), sizeof header);
  P11EMU_TRY(
      require(header.version == kVersion &&
                  std::ranges::equal(saved.last(kChecksumSize), ByteView(sum).first(kChecksumSize)),
              CKR_SAVED_STATE_INVALID));
  return OperationSlot::DigestState{header.mechanism, header.in_parts != 0,
                                    body.subspan(sizeof header)};
}

}  // namespace

Status Operations::run(const args::GetOperationState& call, ObjectAccess& /*objects*/) {
  const auto active = std::ranges::count_if(slots_->slots, &OperationSlot::active);
  P11EMU_TRY(require(active > 0, CKR_OPERATION_NOT_INITIALIZED));
  const OperationSlot& digest = (*slots_)[OperationKind::kDigest];
  // A state that left out one of the operations would not restore the session.
  P11EMU_TRY(require(active == 1 && digest.active(), CKR_STATE_UNSAVEABLE));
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
