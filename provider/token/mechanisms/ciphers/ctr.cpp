#include <endian.h>

#include <limits>

#include "provider/token/mechanisms/base/cipher.h"

namespace p11emu::token {
namespace {

// How many bytes can be encrypted before the counter would run into the nonce.
std::uint64_t capacity(const CK_AES_CTR_PARAMS& given) {
  using Block = unsigned __int128;
  std::uint64_t halves[2];
  std::memcpy(halves, given.cb, sizeof halves);
  const Block block = Block{be64toh(halves[0])} << 64 | be64toh(halves[1]);
  const Block increments_left = ~block & ~Block{0} >> (128 - given.ulCounterBits);
  constexpr std::uint64_t kPlenty = std::numeric_limits<std::uint64_t>::max() / kAesBlockSize - 1;
  return (static_cast<std::uint64_t>(std::min<Block>(increments_left, kPlenty)) + 1) *
         kAesBlockSize;
}

class Ctr final : public Operation {
 public:
  static constexpr std::string_view kMode = "CTR";

  explicit Ctr(CipherState cipher) : cipher_(std::move(cipher)) {}

  Status start(ByteView parameter) override {
    const auto given = P11EMU_TRY(parameter_as<CK_AES_CTR_PARAMS>(parameter));
    P11EMU_TRY(valid_parameter(given.ulCounterBits > 0 && given.ulCounterBits <= 128));
    bytes_left_ = capacity(given);
    return cipher_.set_iv(given.cb);
  }

  [[nodiscard]] OutputSize output_size(std::size_t input_size, bool /*last*/) const override {
    return {input_size};
  }

  Status update(ByteView input, ByteSpan output) override {
    // The standard names this code for both directions.
    P11EMU_TRY(require(input.size() <= bytes_left_, CKR_DATA_LEN_RANGE));
    bytes_left_ -= input.size();
    return cipher_.transform(input, output.data());
  }

  Result<std::size_t> finish(ByteView input, ByteSpan output) override {
    P11EMU_TRY(update(input, output));
    return output.size();
  }

 private:
  CipherState cipher_;
  std::uint64_t bytes_left_ = 0;
};

}  // namespace

void add_ctr(Mechanisms& mechanisms) {
  mechanisms.push_back({CKM_AES_CTR, kCiphers | kWraps, aes_keys(), make_cipher<Ctr>});
}

}  // namespace p11emu::token
