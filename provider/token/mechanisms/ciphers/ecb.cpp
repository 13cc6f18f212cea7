#include "provider/token/mechanisms/base/block_mode.h"

namespace p11emu::token {
namespace {

class Ecb final : public BlockMode {
 public:
  static constexpr std::string_view kMode = "ECB";

  using BlockMode::BlockMode;

  Status start(ByteView parameter) override { return no_parameter(parameter); }
};

}  // namespace

void add_ecb(Mechanisms& mechanisms) {
  constexpr CK_FLAGS kFlags = kCiphers | kWraps;
  mechanisms.push_back({CKM_AES_ECB, kFlags, aes_keys(), make_cipher<Ecb>, kAesBlockSize});
  mechanisms.push_back({CKM_DES_ECB, kFlags, des_keys(), make_cipher<Ecb>, kDesBlockSize});
  mechanisms.push_back({CKM_DES3_ECB, kFlags, des3_keys(), make_cipher<Ecb>, kDesBlockSize});
}

}  // namespace p11emu::token
