#pragma once

#include "provider/token/mechanisms/base/cipher.h"
#include "provider/token/mechanisms/base/gathering.h"

namespace p11emu::token {

// What one message is encrypted with.
struct AeadSetup {
  ByteView nonce;
  ByteView associated_data;
  std::size_t tag_size;
  // For a mode that is told the length of the plaintext beforehand.
  std::size_t data_size = 0;
};

// The parameter of the message-based functions.
struct AeadMessage {
  ByteSpan nonce;
  // May be null before the last part.
  std::uint8_t* tag;
  std::size_t tag_size;
  CK_GENERATOR_FUNCTION generator = CKG_NO_GENERATE;
  std::size_t fixed_bits = 0;
  std::size_t data_size = 0;
};

// Authenticated encryption. The tag follows the ciphertext or, in the message-based functions,
// is in the parameter. No plaintext comes out before the tag has been checked.
class AeadOperation : public Operation {
 public:
  AeadOperation(CipherState cipher, OperationKind kind);

  Status start(ByteView parameter) final;
  void end() final { gathered_.clear(); }

  [[nodiscard]] OutputSize output_size(std::size_t input_size, bool last) const final;
  Status update(ByteView input, ByteSpan output) final;
  Result<std::size_t> finish(ByteView input, ByteSpan output) final;

  Status begin_message(ByteView parameter, ByteView associated_data) final;
  Status before_last_part(ByteView parameter) final;

 protected:
  CipherState& cipher() { return cipher_; }

 private:
  [[nodiscard]] virtual Result<AeadSetup> read_setup(ByteView parameter) const = 0;
  [[nodiscard]] virtual Result<AeadMessage> read_message(ByteView parameter) const = 0;

  // As they stand, these four suit a mode that libcrypto can run in parts.
  [[nodiscard]] virtual bool encrypts_in_parts() const { return true; }
  virtual Status begin(const AeadSetup& setup);
  virtual Status seal(ByteView plaintext, std::uint8_t* ciphertext, ByteSpan tag);
  virtual Status open(ByteView ciphertext, std::uint8_t* plaintext, ByteView tag);

  [[nodiscard]] bool gathers() const { return cipher_.decrypts() || !encrypts_in_parts(); }
  [[nodiscard]] std::size_t attached_tag_size() const { return by_message_ ? 0 : tag_size_; }
  Result<std::size_t> finish_decrypting(ByteView input, ByteSpan output);

  CipherState cipher_;
  Gathered gathered_;
  bool by_message_;
  std::size_t tag_size_ = 0;
  ByteSpan detached_tag_;
  std::uint64_t nonces_made_ = 0;
};

// For an operation that names its mode as `kMode`.
template <class Mode>
Result<OperationPtr> make_aead(OperationKind kind, const Object* key) {
  return std::make_unique<Mode>(P11EMU_TRY(open_cipher(Mode::kMode, kind, *key)), kind);
}

}  // namespace p11emu::token
