#include "provider/token/operations/wrapping_cipher.h"

#include "common/cryptoki/bytes.h"
#include "provider/token/mechanisms/base/nonce.h"

namespace p11emu::token {
namespace {

// Each wrap stands alone, so a counter would start afresh and give the same nonce every time.
Status check_wraps_generator(CK_GENERATOR_FUNCTION generator) {
  return valid_parameter(generator != CKG_GENERATE_COUNTER &&
                         generator != CKG_GENERATE_COUNTER_XOR);
}

Status make_wraps_nonce(CK_BYTE* nonce, CK_ULONG size, CK_ULONG fixed_bits,
                        CK_GENERATOR_FUNCTION generator) {
  P11EMU_TRY(check_wraps_generator(generator));
  return generator == CKG_NO_GENERATE
             ? CKR_OK
             : generate_nonce(P11EMU_TRY(bytes_at(nonce, size)), fixed_bits, generator, 0);
}

// GCM and CCM also take a structure that has the token make the nonce.
Status start_plain(Operation& cipher, CK_MECHANISM_TYPE type, bool wraps, ByteView parameter) {
  if (type == CKM_AES_GCM && parameter.size() == sizeof(GcmWrapParameters)) {
    const auto gcm = P11EMU_TRY(parameter_as<GcmWrapParameters>(parameter));
    P11EMU_TRY(wraps ? make_wraps_nonce(gcm.iv, gcm.iv_length, gcm.iv_fixed_bits, gcm.iv_generator)
                     : CKR_OK);
    return cipher.start(
        memory_of(CK_GCM_PARAMS{gcm.iv, gcm.iv_length, gcm.iv_length * CHAR_BIT, gcm.associated,
                                gcm.associated_length, gcm.tag_bits}));
  }
  if (type == CKM_AES_CCM && parameter.size() == sizeof(CcmWrapParameters)) {
    const auto ccm = P11EMU_TRY(parameter_as<CcmWrapParameters>(parameter));
    P11EMU_TRY(wraps ? make_wraps_nonce(ccm.nonce, ccm.nonce_length, ccm.nonce_fixed_bits,
                                        ccm.nonce_generator)
                     : CKR_OK);
    return cipher.start(
        memory_of(CK_CCM_PARAMS{ccm.data_length, ccm.nonce, ccm.nonce_length, ccm.associated,
                                ccm.associated_length, ccm.mac_length}));
  }
  return cipher.start(parameter);
}

Status start_authenticated(Operation& cipher, CK_MECHANISM_TYPE type, bool wraps,
                           ByteView parameter, ByteView associated_data) {
  if (wraps && type == CKM_AES_GCM) {
    const auto gcm = P11EMU_TRY(parameter_as<CK_GCM_MESSAGE_PARAMS>(parameter));
    P11EMU_TRY(check_wraps_generator(gcm.ivGenerator));
  } else if (wraps && type == CKM_AES_CCM) {
    const auto ccm = P11EMU_TRY(parameter_as<CK_CCM_MESSAGE_PARAMS>(parameter));
    P11EMU_TRY(check_wraps_generator(ccm.nonceGenerator));
  }
  P11EMU_TRY(cipher.start({}));
  P11EMU_TRY(cipher.begin_message(parameter, associated_data));
  return cipher.before_last_part(parameter);
}

}  // namespace

Result<OperationPtr> start_wrapping(const MechanismEntry& mechanism, const Object& key,
                                    CK_FLAGS use, ByteView parameter,
                                    std::optional<ByteView> associated_data) {
  using enum OperationKind;
  const bool wraps = use == CKF_WRAP;
  const OperationKind by_message = wraps ? kMessageEncrypt : kMessageDecrypt;
  const OperationKind plain = wraps ? kEncrypt : kDecrypt;
  P11EMU_TRY(require(!associated_data || (mechanism.flags & flag_of(by_message)) != 0,
                     CKR_MECHANISM_INVALID));
  OperationPtr cipher =
      P11EMU_TRY(mechanism.make_operation(associated_data ? by_message : plain, &key));
  const Status started = associated_data ? start_authenticated(*cipher, mechanism.type, wraps,
                                                               parameter, *associated_data)
                                         : start_plain(*cipher, mechanism.type, wraps, parameter);
  P11EMU_TRY(require(started != CKR_KEY_SIZE_RANGE,
                     wraps ? CKR_WRAPPING_KEY_SIZE_RANGE : CKR_UNWRAPPING_KEY_SIZE_RANGE));
  P11EMU_TRY(started);
  return cipher;
}

Status in_terms_of_keys(Status status) {
  switch (status.code()) {
    case CKR_DATA_LEN_RANGE:
      return CKR_KEY_SIZE_RANGE;
    case CKR_ENCRYPTED_DATA_LEN_RANGE:
      return CKR_WRAPPED_KEY_LEN_RANGE;
    case CKR_ENCRYPTED_DATA_INVALID:
    case CKR_AEAD_DECRYPT_FAILED:
      return CKR_WRAPPED_KEY_INVALID;
    default:
      return status;
  }
}

}  // namespace p11emu::token
