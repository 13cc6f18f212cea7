#include "provider/token/mechanisms/base/block_mode.h"

namespace p11emu::token {
namespace {

class Cbc final : public BlockMode {
 public:
  static constexpr std::string_view kMode = "CBC";

  using BlockMode::BlockMode;
};

}  // namespace

void add_cbc(Mechanisms& mechanisms) {
  constexpr CK_FLAGS kFlags = kCiphers | kWraps;
  mechanisms.push_back({CKM_AES_CBC, kFlags, aes_keys(), make_cipher<Cbc>, kAesBlockSize});
  mechanisms.push_back({CKM_DES_CBC, kFlags, des_keys(), make_cipher<Cbc>, kDesBlockSize});
  mechanisms.push_back({CKM_DES3_CBC, kFlags, des3_keys(), make_cipher<Cbc>, kDesBlockSize});
}

}  // namespace p11emu::token
