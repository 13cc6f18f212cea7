// TLS 1.2's premaster and master secrets: RFC 5246, and RFC 7627 for the extended master secret.
#include <array>

#include "common/cryptoki/bytes.h"
#include "common/cryptoki/mechanisms.h"
#include "provider/token/crypto/secret_key.h"
#include "provider/token/mechanisms/base/dh_secret.h"
#include "provider/token/mechanisms/base/tls.h"
#include "provider/token/operations/derivation.h"

namespace p11emu::token {
namespace {

constexpr std::array kMasterSecretUses{CKM_TLS12_KEY_AND_MAC_DERIVE,
                                       CKM_TLS12_KEY_SAFE_DERIVE,
                                       CKM_TLS_KDF,
                                       CKM_TLS12_KDF,
                                       CKM_TLS_MAC,
                                       CKM_TLS12_MAC};

// With RSA, the premaster secret has a fixed length and begins with the client's version.
enum class Exchange : std::uint8_t { kRsa, kDiffieHellman };

Result<AttributeSet> generate_premaster(const Generation& generation) {
  const auto version = P11EMU_TRY(parameter_as<CK_VERSION>(generation.parameter));
  SecretBytes value(kTlsSecretSize);
  P11EMU_TRY(fill_random(value));
  value[0] = version.major;
  value[1] = version.minor;
  return P11EMU_TRY(secret_key_type(generation.key_type))->attributes_for(value);
}

// RFC 5246, section 8.1.2.
ByteView premaster_in(const Derivation& derivation) {
  const ByteView value = derivation.base_value();
  if (!derivation.base.attributes().flag(kWholeDhSecret)) {
    return value;
  }
  return {std::ranges::find_if(value, std::identity()), value.end()};
}

template <class Parameters>
Status create_master(const Derivation& derivation, Exchange exchange, const Parameters& given,
                     std::initializer_list<ByteView> label_and_seed) {
  const char* hash = P11EMU_TRY(tls_prf_hash(given.prfHashMechanism));
  const ByteView premaster = premaster_in(derivation);
  P11EMU_TRY(require(exchange != Exchange::kRsa || premaster.size() == kTlsSecretSize,
                     CKR_KEY_SIZE_RANGE));
  P11EMU_TRY(require(P11EMU_TRY(derivation.key_size()).value_or(kTlsSecretSize) == kTlsSecretSize,
                     CKR_TEMPLATE_INCONSISTENT));
  const SecretBytes value = P11EMU_TRY(tls_prf(hash, premaster, label_and_seed, kTlsSecretSize));
  Blueprint master = P11EMU_TRY(derivation.key_from(value));
  master.contributed.set_mechanisms(CKA_ALLOWED_MECHANISMS, kMasterSecretUses);
  P11EMU_TRY(derivation.create(master));
  if (exchange == Exchange::kRsa && given.pVersion != nullptr) {
    *given.pVersion = {premaster[0], premaster[1]};
  }
  return CKR_OK;
}

Status derive_master(Exchange exchange, const Derivation& derivation) {
  const auto given =
      P11EMU_TRY(parameter_as<CK_TLS12_MASTER_KEY_DERIVE_PARAMS>(derivation.parameter));
  const TlsRandoms randoms = P11EMU_TRY(TlsRandoms::from(given.RandomInfo));
  return create_master(derivation, exchange, given,
                       {bytes_of_text("master secret"), randoms.client, randoms.server});
}

Status derive_extended_master(Exchange exchange, const Derivation& derivation) {
  const auto given =
      P11EMU_TRY(parameter_as<CK_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE_PARAMS>(derivation.parameter));
  const ByteView session_hash = P11EMU_TRY(bytes_at(given.pSessionHash, given.ulSessionHashLen));
  return create_master(derivation, exchange, given,
                       {bytes_of_text("extended master secret"), session_hash});
}

}  // namespace

void add_tls_master_secret(Mechanisms& mechanisms) {
  for (const CK_MECHANISM_TYPE type : {CKM_SSL3_PRE_MASTER_KEY_GEN, CKM_TLS_PRE_MASTER_KEY_GEN}) {
    mechanisms.push_back({.type = type,
                          .flags = CKF_GENERATE,
                          .keys = tls_secrets(),
                          .generate = generate_premaster});
  }
  const auto add = [&](CK_MECHANISM_TYPE type, auto derive, Exchange exchange) {
    mechanisms.push_back({.type = type,
                          .flags = CKF_DERIVE,
                          .keys = tls_secrets(),
                          .derive = std::bind_front(derive, exchange)});
  };
  add(CKM_TLS12_MASTER_KEY_DERIVE, derive_master, Exchange::kRsa);
  add(CKM_TLS12_MASTER_KEY_DERIVE_DH, derive_master, Exchange::kDiffieHellman);
  add(kTls12ExtendedMaster, derive_extended_master, Exchange::kRsa);
  add(kTls12ExtendedMasterDh, derive_extended_master, Exchange::kDiffieHellman);
  // NSS's numbers for the same two, from before the standard had them.
  add(CKM_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE, derive_extended_master, Exchange::kRsa);
  add(CKM_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE_DH, derive_extended_master, Exchange::kDiffieHellman);
}

}  // namespace p11emu::token
