// The MAC keys, cipher keys and IVs of a TLS 1.2 connection, from its master secret.
#include <array>
#include <utility>

#include "common/cryptoki/bytes.h"
#include "provider/token/crypto/secret_key.h"
#include "provider/token/mechanisms/base/tls.h"
#include "provider/token/operations/derivation.h"

namespace p11emu::token {
namespace {

constexpr CK_ULONG kMaxPartBits = 2048;

// Asked for as an IV, a part of the key block comes out in the clear.
enum class Ivs : std::uint8_t { kReturned, kWithheld };

Result<std::size_t> part_size(CK_ULONG bits) {
  P11EMU_TRY(valid_parameter(bits <= kMaxPartBits && bits % CHAR_BIT == 0));
  return bits / CHAR_BIT;
}

// The template speaks of the cipher keys. The MAC keys take from it only what every object has.
Result<Blueprint> mac_key(const Derivation& derivation, ByteView value) {
  // NSS fails without two handles, even if the cipher suite has no MAC. It gets keys with no use.
  constexpr std::array<std::uint8_t, 1> kPlaceholder{};
  const SecretKeyType* type = P11EMU_TRY(secret_key_type(CKK_GENERIC_SECRET));
  Blueprint key{.origin = Origin::kDerived,
                .requested = derivation.storage_attributes(),
                .contributed = type->attributes_for(value.empty() ? kPlaceholder : value),
                .parent = &derivation.base};
  key.contributed.set_flag(CKA_SIGN, !value.empty());
  key.contributed.set_flag(CKA_VERIFY, !value.empty());
  return key;
}

Result<Blueprint> cipher_key(const Derivation& derivation, ByteView value) {
  P11EMU_TRY(require(P11EMU_TRY(derivation.key_size()).value_or(value.size()) == value.size(),
                     CKR_TEMPLATE_INCONSISTENT));
  Blueprint key = P11EMU_TRY(derivation.key_from(value));
  for (const auto use : {CKA_ENCRYPT, CKA_DECRYPT, CKA_DERIVE}) {
    if (!key.requested.has(use)) {
      key.requested.set_flag(use, true);
    }
  }
  return key;
}

Status derive_tls_key_block(Ivs ivs, const Derivation& derivation) {
  const auto given = P11EMU_TRY(parameter_as<CK_TLS12_KEY_MAT_PARAMS>(derivation.parameter));
  P11EMU_TRY(valid_parameter(given.pReturnedKeyMaterial != nullptr && given.bIsExport == CK_FALSE));
  CK_SSL3_KEY_MAT_OUT& out = *given.pReturnedKeyMaterial;
  const std::size_t mac_size = P11EMU_TRY(part_size(given.ulMacSizeInBits));
  const std::size_t key_size = P11EMU_TRY(part_size(given.ulKeySizeInBits));
  const std::size_t iv_size =
      P11EMU_TRY(part_size(ivs == Ivs::kReturned ? given.ulIVSizeInBits : 0));
  const std::array iv_buffers{P11EMU_TRY(bytes_at(out.pIVClient, iv_size)),
                              P11EMU_TRY(bytes_at(out.pIVServer, iv_size))};
  const TlsRandoms randoms = P11EMU_TRY(TlsRandoms::from(given.RandomInfo));
  const SecretBytes block =
      P11EMU_TRY(tls_prf(P11EMU_TRY(tls_prf_hash(given.prfHashMechanism)), derivation.base_value(),
                         {bytes_of_text("key expansion"), randoms.server, randoms.client},
                         2 * (mac_size + key_size + iv_size)));
  ByteView rest = block;
  const auto take = [&](std::size_t size) {
    return std::exchange(rest, rest.subspan(size)).first(size);
  };

  // The client's comes before the server's, in each pair.
  std::vector<Blueprint> keys;
  keys.push_back(P11EMU_TRY(mac_key(derivation, take(mac_size))));
  keys.push_back(P11EMU_TRY(mac_key(derivation, take(mac_size))));
  if (key_size > 0) {
    keys.push_back(P11EMU_TRY(cipher_key(derivation, take(key_size))));
    keys.push_back(P11EMU_TRY(cipher_key(derivation, take(key_size))));
  }
  for (Blueprint& key : keys) {
    for (const auto inherited : {CKA_SENSITIVE, CKA_EXTRACTABLE}) {
      key.contributed.set_flag(inherited, derivation.base.attributes().flag(inherited));
    }
  }
  std::array<CK_OBJECT_HANDLE, 4> handles{};
  P11EMU_TRY(derivation.objects.create(keys, std::span(handles).first(keys.size())));

  out = {handles[0], handles[1], handles[2], handles[3], out.pIVClient, out.pIVServer};
  for (const ByteSpan buffer : iv_buffers) {
    std::ranges::copy(take(iv_size), buffer.begin());
  }
  if (derivation.key != nullptr) {
    *derivation.key = CK_INVALID_HANDLE;
  }
  return CKR_OK;
}

}  // namespace

void add_tls_key_block(Mechanisms& mechanisms) {
  for (const auto& [type, ivs] : {std::pair{CKM_TLS12_KEY_AND_MAC_DERIVE, Ivs::kReturned},
                                  std::pair{CKM_TLS12_KEY_SAFE_DERIVE, Ivs::kWithheld}}) {
    mechanisms.push_back({.type = type,
                          .flags = CKF_DERIVE,
                          .keys = tls_secrets(),
                          .derive = std::bind_front(derive_tls_key_block, ivs)});
  }
}

}  // namespace p11emu::token
