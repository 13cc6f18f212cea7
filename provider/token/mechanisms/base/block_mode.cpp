#include "provider/token/mechanisms/base/block_mode.h"

namespace p11emu::token {

Status BlockMode::start(ByteView parameter) {
  P11EMU_TRY(valid_parameter(parameter.size() == block_size()));
  return cipher_.set_iv(parameter);
}

void BlockMode::hold(ByteView bytes) {
  std::ranges::copy(bytes, held_.begin() + held_size_);
  held_size_ += bytes.size();
}

Status BlockMode::update(ByteView input, ByteSpan output) {
  if (held_size_ > 0 && !output.empty()) {
    const std::size_t missing = block_size() - held_size_;
    hold(input.first(missing));
    P11EMU_TRY(cipher_.transform(ByteView(held_).first(block_size()), output.data()));
    held_size_ = 0;
    input = input.subspan(missing);
    output = output.subspan(block_size());
  }
  P11EMU_TRY(cipher_.transform(input.first(output.size()), output.data()));
  hold(input.subspan(output.size()));
  return CKR_OK;
}

Result<std::size_t> BlockMode::finish(ByteView input, ByteSpan output) {
  P11EMU_TRY(require(held_size_ + input.size() == output.size(), length_error(cipher_)));
  P11EMU_TRY(update(input, output));
  return output.size();
}

}  // namespace p11emu::token
