#include "provider/token/mechanisms/base/aead.h"

namespace p11emu::token {
namespace {

// libcrypto's limit.
constexpr std::size_t kMaxIvSize = 128;
// The range of NIST SP 800-38D.
constexpr CK_ULONG kMinTagBits = 32;
constexpr CK_ULONG kMaxTagBits = 128;

template <class Parameters>
Result<ByteSpan> iv_in(const Parameters& given) {
  P11EMU_TRY(valid_parameter(given.ulIvLen > 0 && given.ulIvLen <= kMaxIvSize));
  return bytes_at(given.pIv, given.ulIvLen);
}

Result<std::size_t> tag_size(CK_ULONG bits) {
  P11EMU_TRY(valid_parameter(bits >= kMinTagBits && bits <= kMaxTagBits && bits % CHAR_BIT == 0));
  return bits / CHAR_BIT;
}

template <class Parameters>
Result<AeadSetup> setup_from(ByteView parameter) {
  const auto given = P11EMU_TRY(parameter_as<Parameters>(parameter));
  return AeadSetup{P11EMU_TRY(iv_in(given)), P11EMU_TRY(bytes_at(given.pAAD, given.ulAADLen)),
                   P11EMU_TRY(tag_size(given.ulTagBits))};
}

class Gcm final : public AeadOperation {
 public:
  static constexpr std::string_view kMode = "GCM";

  using AeadOperation::AeadOperation;

 private:
  [[nodiscard]] Result<AeadSetup> read_setup(ByteView parameter) const override {
    // The text of version 2.40 left ulIvBits out, and some clients follow it.
    return parameter.size() == sizeof(CK_NSS_GCM_PARAMS) ? setup_from<CK_NSS_GCM_PARAMS>(parameter)
                                                         : setup_from<CK_GCM_PARAMS_V3>(parameter);
  }

  [[nodiscard]] Result<AeadMessage> read_message(ByteView parameter) const override {
    const auto given = P11EMU_TRY(parameter_as<CK_GCM_MESSAGE_PARAMS>(parameter));
    return AeadMessage{P11EMU_TRY(iv_in(given)), given.pTag, P11EMU_TRY(tag_size(given.ulTagBits)),
                       given.ivGenerator, given.ulIvFixedBits};
  }
};

}  // namespace

void add_gcm(Mechanisms& mechanisms) {
  mechanisms.push_back(
      {CKM_AES_GCM, kCiphers | kCiphersMessages | kWraps, aes_keys(), make_aead<Gcm>});
}

}  // namespace p11emu::token
