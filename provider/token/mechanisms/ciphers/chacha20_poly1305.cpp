#include "provider/token/mechanisms/base/aead.h"

namespace p11emu::token {
namespace {

constexpr std::size_t kNonceSize = 12;
constexpr std::size_t kTagSize = 16;

// The standard counts this length in bits, and most clients count it in bytes.
template <class Parameters>
Result<ByteSpan> nonce_in(const Parameters& given) {
  P11EMU_TRY(
      valid_parameter(given.ulNonceLen == kNonceSize || given.ulNonceLen == kNonceSize * CHAR_BIT));
  return bytes_at(given.pNonce, kNonceSize);
}

class ChaCha20Poly1305 final : public AeadOperation {
 public:
  static constexpr std::string_view kMode = "Poly1305";

  using AeadOperation::AeadOperation;

 private:
  [[nodiscard]] Result<AeadSetup> read_setup(ByteView parameter) const override {
    const auto given = P11EMU_TRY(parameter_as<CK_SALSA20_CHACHA20_POLY1305_PARAMS>(parameter));
    return AeadSetup{P11EMU_TRY(nonce_in(given)), P11EMU_TRY(bytes_at(given.pAAD, given.ulAADLen)),
                     kTagSize};
  }

  [[nodiscard]] Result<AeadMessage> read_message(ByteView parameter) const override {
    const auto given = P11EMU_TRY(parameter_as<CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS>(parameter));
    return AeadMessage{P11EMU_TRY(nonce_in(given)), given.pTag, kTagSize};
  }
};

}  // namespace

void add_chacha20_poly1305(Mechanisms& mechanisms) {
  mechanisms.push_back({CKM_CHACHA20_POLY1305,
                        kCiphers | kCiphersMessages,
                        {{CKK_CHACHA20}, 32, 32},
                        make_aead<ChaCha20Poly1305>});
}

}  // namespace p11emu::token
