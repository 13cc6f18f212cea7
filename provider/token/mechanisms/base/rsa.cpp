#include "provider/token/mechanisms/base/rsa.h"

#include <array>

#include "provider/token/crypto/rsa_key.h"

namespace p11emu::token {

struct RsaContext::Action {
  CK_FLAGS kinds;
  int (*init)(EVP_PKEY_CTX*);
  decltype(&EVP_PKEY_sign) apply;
  CK_RV invalid_input;
  CK_RV wrong_length;
};

namespace {

constexpr auto kActions = std::to_array<RsaContext::Action>({
    {CKF_ENCRYPT, EVP_PKEY_encrypt_init, EVP_PKEY_encrypt, CKR_DATA_INVALID, CKR_DATA_LEN_RANGE},
    {CKF_DECRYPT, EVP_PKEY_decrypt_init, EVP_PKEY_decrypt, CKR_ENCRYPTED_DATA_INVALID,
     CKR_ENCRYPTED_DATA_LEN_RANGE},
    {CKF_SIGN | CKF_MESSAGE_SIGN | CKF_SIGN_RECOVER, EVP_PKEY_sign_init, EVP_PKEY_sign,
     CKR_DATA_INVALID, CKR_DATA_LEN_RANGE},
    {CKF_VERIFY_RECOVER, EVP_PKEY_verify_recover_init, EVP_PKEY_verify_recover,
     CKR_SIGNATURE_INVALID, CKR_SIGNATURE_LEN_RANGE},
    {CKF_VERIFY | CKF_MESSAGE_VERIFY, EVP_PKEY_verify_init, nullptr, CKR_SIGNATURE_INVALID,
     CKR_DATA_LEN_RANGE},
});

}  // namespace

KeyTypes rsa_keys() { return {{CKK_RSA}, kRsaBits.min, kRsaBits.max}; }

Result<RsaContext> RsaContext::open(const Object& key, OperationKind kind, int padding) {
  const Action& action = *std::ranges::find_if(
      kActions, [&](const Action& candidate) { return (candidate.kinds & flag_of(kind)) != 0; });
  EVP_PKEY* prepared = P11EMU_TRY(prepared_key(key));
  PkeyContext context = context_for(*prepared);
  P11EMU_TRY(check(action.init(context.get())));
  P11EMU_TRY(check(EVP_PKEY_CTX_set_rsa_padding(context.get(), padding)));
  return RsaContext(std::move(context), EVP_PKEY_get_bits(prepared), action);
}

bool RsaContext::unpads() const {
  return (action_->kinds & (CKF_DECRYPT | CKF_VERIFY_RECOVER)) != 0;
}

CK_RV RsaContext::length_error() const { return action_->wrong_length; }

Result<std::size_t> RsaContext::apply(ByteView input, ByteSpan output) {
  std::size_t written = output.size();
  P11EMU_TRY(check(action_->apply(get(), output.data(), &written, input.data(), input.size()),
                   action_->invalid_input));
  return written;
}

Status RsaContext::verify(ByteView data, ByteView signature) {
  return check(EVP_PKEY_verify(get(), signature.data(), signature.size(), data.data(), data.size()),
               CKR_SIGNATURE_INVALID);
}

OutputSize RsaCipher::size_for(std::size_t /*input_size*/) const {
  // Even without padding: an invalid signature takes precedence over a short buffer.
  return {rsa_.size(), /*exact=*/!rsa_.unpads()};
}

Result<std::size_t> RsaCipher::compute(ByteView input, ByteSpan output) {
  P11EMU_TRY(valid_length(rsa_.unpads() ? input.size() == rsa_.size()
                                        : input.size() + overhead_ <= rsa_.size()));
  return rsa_.apply(input, output);
}

Status RsaSignature::sign(ByteView data, ByteSpan signature) {
  P11EMU_TRY(require(takes(data.size()), CKR_DATA_LEN_RANGE));
  return rsa_.apply(data, signature).status();
}

Status RsaSignature::check_signature(ByteView data, ByteView signature) {
  P11EMU_TRY(require(takes(data.size()), CKR_DATA_LEN_RANGE));
  return rsa_.verify(data, signature);
}

}  // namespace p11emu::token
