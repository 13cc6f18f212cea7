// Encapsulation with RSA, ECDH and Diffie-Hellman, by way of their encryption or agreement.
#include <openssl/evp.h>

#include "common/cryptoki/bytes.h"
#include "provider/token/crypto/curve_key.h"
#include "provider/token/crypto/finite_field_key.h"
#include "provider/token/crypto/secret_key.h"
#include "provider/token/mechanisms/base/derived_keys.h"
#include "provider/token/mechanisms/mechanism.h"
#include "provider/token/operations/derivation.h"
#include "provider/token/operations/produce.h"
#include "provider/token/operations/wrapping_cipher.h"

namespace p11emu::token {
namespace {

// That of an RSA ciphertext, or of a Diffie-Hellman public value.
Result<std::size_t> modulus_size(const Derivation& call) {
  return static_cast<std::size_t>(EVP_PKEY_get_size(P11EMU_TRY(prepared_key(call.base))));
}

Result<SecretBytes> apply_rsa(const MechanismEntry& rsa, const Derivation& call, CK_FLAGS use,
                              ByteView input) {
  const OperationPtr cipher =
      P11EMU_TRY(start_wrapping(rsa, call.base, use, call.parameter, std::nullopt));
  Result<SecretBytes> output = produce_all(*cipher, input);
  P11EMU_TRY(in_terms_of_keys(output.status()));
  return output;
}

Status encapsulate_padded(const MechanismEntry& rsa, const Derivation& call, ByteSpan ciphertext) {
  SecretBytes secret(P11EMU_TRY(required_key_size(call)));
  P11EMU_TRY(fill_random(secret));
  // Its value may differ from the secret, in a DES key's parity.
  const Blueprint key = P11EMU_TRY(call.key_from(secret));
  std::ranges::copy(P11EMU_TRY(apply_rsa(rsa, call, CKF_WRAP, key.contributed.bytes(CKA_VALUE))),
                    ciphertext.begin());
  return call.create(key);
}

// RSASVE of SP 800-56B.
Status encapsulate_raw(const Derivation& call, ByteSpan ciphertext) {
  P11EMU_TRY(no_parameter(call.parameter));
  const PkeyContext context = context_for(*P11EMU_TRY(prepared_key(call.base)));
  P11EMU_TRY(check(EVP_PKEY_encapsulate_init(context.get(), nullptr)));
  P11EMU_TRY(check(EVP_PKEY_CTX_set_kem_op(context.get(), "RSASVE")));
  SecretBytes secret(ciphertext.size());
  std::size_t written = ciphertext.size();
  std::size_t secret_size = secret.size();
  P11EMU_TRY(check(EVP_PKEY_encapsulate(context.get(), ciphertext.data(), &written, secret.data(),
                                        &secret_size)));
  P11EMU_TRY(check(written == ciphertext.size()));
  return call.create_key(secret, Keep::kLastBytes);
}

Status decapsulate_rsa(const MechanismEntry& rsa, const Derivation& call, ByteView ciphertext) {
  P11EMU_TRY(
      require(ciphertext.size() == P11EMU_TRY(modulus_size(call)), CKR_WRAPPED_KEY_LEN_RANGE));
  const SecretBytes secret = P11EMU_TRY(apply_rsa(rsa, call, CKF_UNWRAP, ciphertext));
  if (rsa.type != CKM_RSA_X_509) {
    const SecretKeyType* type = P11EMU_TRY(
        secret_key_type(call.requested.number(CKA_KEY_TYPE).value_or(CKK_GENERIC_SECRET)));
    P11EMU_TRY(require(type->takes(secret.size()) &&
                           P11EMU_TRY(call.key_size()).value_or(secret.size()) == secret.size(),
                       CKR_WRAPPED_KEY_LEN_RANGE));
  }
  return call.create_key(secret, Keep::kLastBytes);
}

// As C_DeriveKey takes it: a bare point, or a number as long as the prime.
Result<SecretBytes> bare_public_value(EVP_PKEY& key) {
  std::uint8_t* bytes = nullptr;
  const std::size_t size = EVP_PKEY_get1_encoded_public_key(&key, &bytes);
  P11EMU_TRY(check(size != 0, CKR_KEY_TYPE_INCONSISTENT));
  SecretBytes value(bytes, bytes + size);
  OPENSSL_free(bytes);
  return value;
}

Result<std::size_t> uncompressed_point_size(const Derivation& call) {
  const SecretBytes point = P11EMU_TRY(bare_public_value(*P11EMU_TRY(prepared_key(call.base))));
  const bool is_compressed = call.base.key_type() == CKK_EC && (point[0] == 2 || point[0] == 3);
  return is_compressed ? 2 * point.size() - 1 : point.size();
}

// The mechanism's derivation from `own`, with `peer` put into its parameter.
Status derive_with_peer(const MechanismEntry& agreement, const Derivation& call, const Object& own,
                        ByteView peer) {
  Derivation derivation{peer, own, call.requested, call.objects, call.key, call.origin};
  if (own.key_type() == CKK_DH) {
    return agreement.derive(derivation);
  }
  auto ecdh = P11EMU_TRY(parameter_as<CK_ECDH1_DERIVE_PARAMS>(call.parameter));
  ecdh.pPublicData = const_cast<CK_BYTE*>(peer.data());
  ecdh.ulPublicDataLen = peer.size();
  derivation.parameter = memory_of(ecdh);
  return agreement.derive(derivation);
}

// The ciphertext takes the place of the other side's public value.
Status check_no_peer(const Derivation& call) {
  if (call.base.key_type() == CKK_DH) {
    return no_parameter(call.parameter);
  }
  const auto ecdh = P11EMU_TRY(parameter_as<CK_ECDH1_DERIVE_PARAMS>(call.parameter));
  return valid_parameter(ecdh.pPublicData == nullptr && ecdh.ulPublicDataLen == 0);
}

Result<Pkey> pair_like(const Object& key) {
  if (key.key_type() == CKK_DH) {
    return generate(*P11EMU_TRY(kDhField.key_generator(key.attributes())),
                    CKR_DOMAIN_PARAMS_INVALID);
  }
  return P11EMU_TRY(Curve::in(key.attributes(), key.key_type())).generate_pair();
}

Status encapsulate_by_agreement(const MechanismEntry& agreement, const Derivation& call,
                                ByteSpan ciphertext) {
  P11EMU_TRY(check_no_peer(call));
  const Pkey pair = P11EMU_TRY(pair_like(call.base));
  const SecretBytes own_value = P11EMU_TRY(bare_public_value(*pair));
  P11EMU_TRY(check(own_value.size() == ciphertext.size()));
  std::ranges::copy(own_value, ciphertext.begin());
  const Object ephemeral(P11EMU_TRY(attributes_of(*pair, call.base.key_type(), KeyHalf::kPrivate)));
  return derive_with_peer(agreement, call, ephemeral,
                          P11EMU_TRY(bare_public_value(*P11EMU_TRY(prepared_key(call.base)))));
}

Status decapsulate_by_agreement(const MechanismEntry& agreement, const Derivation& call,
                                ByteView ciphertext) {
  P11EMU_TRY(check_no_peer(call));
  const Status status = derive_with_peer(agreement, call, call.base, ciphertext);
  // A derivation blames its parameter for a bad public value, as it does for a bad KDF.
  if (status != CKR_MECHANISM_PARAM_INVALID ||
      (call.base.key_type() != CKK_DH &&
       agree_with_point(*P11EMU_TRY(prepared_key(call.base)), ciphertext, Cofactor::kIgnored)
           .ok())) {
    return status;
  }
  return ciphertext.size() == P11EMU_TRY(agreement.ciphertext_size(call))
             ? CKR_WRAPPED_KEY_INVALID
             : CKR_WRAPPED_KEY_LEN_RANGE;
}

}  // namespace

// It adds no mechanism, but a use to some that have been added.
void add_encapsulation(Mechanisms& mechanisms) {
  for (MechanismEntry& entry : mechanisms) {
    switch (entry.type) {
      case CKM_RSA_PKCS:
      case CKM_RSA_PKCS_OAEP:
      case CKM_RSA_X_509:
        entry.ciphertext_size = modulus_size;
        entry.decapsulate = std::bind_front(decapsulate_rsa, entry);
        entry.encapsulate = encapsulate_raw;
        if (entry.type != CKM_RSA_X_509) {
          entry.encapsulate = std::bind_front(encapsulate_padded, entry);
        }
        break;
      case CKM_DH_PKCS_DERIVE:
      case CKM_ECDH1_DERIVE:
      case CKM_ECDH1_COFACTOR_DERIVE:
        entry.ciphertext_size =
            entry.type == CKM_DH_PKCS_DERIVE ? modulus_size : uncompressed_point_size;
        entry.decapsulate = std::bind_front(decapsulate_by_agreement, entry);
        entry.encapsulate = std::bind_front(encapsulate_by_agreement, entry);
        break;
      default:
        continue;
    }
    entry.flags |= kEncapsulates;
  }
}

}  // namespace p11emu::token
