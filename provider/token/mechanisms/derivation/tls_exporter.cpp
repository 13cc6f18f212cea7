// RFC 5705.
#include <array>

#include "provider/token/mechanisms/base/derived_keys.h"
#include "provider/token/mechanisms/base/tls.h"
#include "provider/token/operations/derivation.h"

namespace p11emu::token {
namespace {

// The new key is as sensitive and as unextractable as the base key, if not more so.
void inherit_protection(const AttributeSet& base, AttributeSet& requested) {
  for (const auto& [attribute, protective] :
       {std::pair{CKA_SENSITIVE, true}, std::pair{CKA_EXTRACTABLE, false}}) {
    const bool inherited = base.flag(attribute);
    if (inherited == protective || !requested.has(attribute)) {
      requested.set_flag(attribute, inherited);
    }
  }
}

Status derive_tls_exporter(const Derivation& derivation) {
  const auto given = P11EMU_TRY(parameter_as<CK_TLS_KDF_PARAMS>(derivation.parameter));
  const char* hash = P11EMU_TRY(tls_prf_hash(given.prfMechanism));
  const ByteView label = P11EMU_TRY(bytes_at(given.pLabel, given.ulLabelLength));
  const TlsRandoms randoms = P11EMU_TRY(TlsRandoms::from(given.RandomInfo));
  const ByteView context = P11EMU_TRY(bytes_at(given.pContextData, given.ulContextDataLength));
  // An empty context has a length, and no context has none.
  const std::array context_length{static_cast<std::uint8_t>(context.size() >> CHAR_BIT),
                                  static_cast<std::uint8_t>(context.size())};
  const ByteView length = given.pContextData != nullptr ? context_length : ByteView();

  const std::size_t size = P11EMU_TRY(required_key_size(derivation));
  const SecretBytes value =
      P11EMU_TRY(tls_prf(hash, derivation.base_value(),
                         {label, randoms.client, randoms.server, length, context}, size));
  Blueprint key = P11EMU_TRY(derivation.key_from(value));
  inherit_protection(derivation.base.attributes(), key.requested);
  return derivation.create(key);
}

}  // namespace

void add_tls_exporter(Mechanisms& mechanisms) {
  for (const CK_MECHANISM_TYPE type : {CKM_TLS_KDF, CKM_TLS12_KDF}) {
    mechanisms.push_back(
        {.type = type, .flags = CKF_DERIVE, .keys = tls_secrets(), .derive = derive_tls_exporter});
  }
}

}  // namespace p11emu::token
