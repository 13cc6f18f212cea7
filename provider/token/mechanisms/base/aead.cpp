#include "provider/token/mechanisms/base/aead.h"

#include "provider/token/mechanisms/base/nonce.h"

namespace p11emu::token {

AeadOperation::AeadOperation(CipherState cipher, OperationKind kind)
    : cipher_(std::move(cipher)),
      gathered_(length_error(cipher_)),
      by_message_(is_message_based(kind)) {}

Status AeadOperation::start(ByteView parameter) {
  if (by_message_) {
    nonces_made_ = 0;
    // Each message brings its own. One given here is not used, but must make sense.
    return valid_parameter(parameter.empty() || read_message(parameter).ok() ||
                           read_setup(parameter).ok());
  }
  const AeadSetup setup = P11EMU_TRY(read_setup(parameter));
  tag_size_ = setup.tag_size;
  return begin(setup);
}

Status AeadOperation::begin_message(ByteView parameter, ByteView associated_data) {
  const AeadMessage message = P11EMU_TRY(read_message(parameter));
  P11EMU_TRY(require(associated_data.size() <= INT_MAX, CKR_ARGUMENTS_BAD));
  if (!cipher_.decrypts() && message.generator != CKG_NO_GENERATE) {
    P11EMU_TRY(generate_nonce(message.nonce, message.fixed_bits, message.generator, nonces_made_));
    ++nonces_made_;
  }
  tag_size_ = message.tag_size;
  return begin({message.nonce, associated_data, tag_size_, message.data_size});
}

Status AeadOperation::before_last_part(ByteView parameter) {
  const AeadMessage message = P11EMU_TRY(read_message(parameter));
  detached_tag_ = P11EMU_TRY(bytes_at(message.tag, message.tag_size));
  return valid_parameter(message.tag_size == tag_size_);
}

OutputSize AeadOperation::output_size(std::size_t input_size, bool last) const {
  if (!last) {
    return {gathers() ? 0 : input_size};
  }
  const std::size_t size = gathered_.size() + input_size;
  const std::size_t tag = attached_tag_size();
  return {cipher_.decrypts() ? size - std::min(size, tag) : size + tag};
}

Status AeadOperation::update(ByteView input, ByteSpan output) {
  return gathers() ? gathered_.add(input) : cipher_.transform(input, output.data());
}

Result<std::size_t> AeadOperation::finish(ByteView input, ByteSpan output) {
  const ByteView rest = P11EMU_TRY(gathered_.with(input));
  if (cipher_.decrypts()) {
    return finish_decrypting(rest, output);
  }
  P11EMU_TRY(seal(rest, output.data(), by_message_ ? detached_tag_ : output.last(tag_size_)));
  return output.size();
}

Result<std::size_t> AeadOperation::finish_decrypting(ByteView input, ByteSpan output) {
  P11EMU_TRY(require(input.size() >= attached_tag_size(), CKR_ENCRYPTED_DATA_LEN_RANGE));
  const Status opened = open(input.first(output.size()), output.data(),
                             by_message_ ? detached_tag_ : input.last(tag_size_));
  if (opened.ok()) {
    return output.size();
  }
  std::ranges::fill(output, 0);
  return by_message_ && opened == CKR_ENCRYPTED_DATA_INVALID ? Status(CKR_AEAD_DECRYPT_FAILED)
                                                             : opened;
}

Status AeadOperation::begin(const AeadSetup& setup) {
  P11EMU_TRY(cipher_.set_iv(setup.nonce));
  return cipher_.add_associated_data(setup.associated_data);
}

Status AeadOperation::seal(ByteView plaintext, std::uint8_t* ciphertext, ByteSpan tag) {
  P11EMU_TRY(cipher_.transform(plaintext, ciphertext));
  return cipher_.write_tag(tag);
}

Status AeadOperation::open(ByteView ciphertext, std::uint8_t* plaintext, ByteView tag) {
  P11EMU_TRY(cipher_.transform(ciphertext, plaintext));
  return cipher_.verify_tag(tag);
}

}  // namespace p11emu::token
