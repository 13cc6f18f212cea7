#pragma once

#include <openssl/core_dispatch.h>

#include <string>
#include <string_view>

#include "provider/token/crypto/libcrypto.h"

namespace p11emu::token {

class AttributeSet;

enum class Direction : std::uint8_t { kEncrypt, kDecrypt };

// A key as libcrypto takes it. DES and two-key DES come out as three-key DES.
struct CipherKey {
  // `mode` is the end of libcrypto's name for the cipher, such as "CBC".
  CipherKey(const AttributeSet& key, std::string_view mode);

  std::string cipher_name;
  SecretBytes value;
  std::size_t block_size;
};

// A key schedule and a position in a message. It calls libcrypto's provider without EVP between
// them: EVP takes longer to set an IV than AES takes for 64 bytes, and counts bytes in an int.
class CipherState {
 public:
  static Result<CipherState> open(const CipherKey& key, Direction direction);

  // The copy goes on from the same position.
  CipherState(const CipherState& other);
  CipherState(CipherState&& other) noexcept;
  CipherState& operator=(const CipherState&) = delete;
  ~CipherState();

  [[nodiscard]] bool decrypts() const { return direction_ == Direction::kDecrypt; }
  [[nodiscard]] std::size_t block_size() const { return block_size_; }

  Status set_key(ByteView key) { return check(init(key, {}, nullptr)); }
  Status set_iv(ByteView iv) { return check(init({}, iv, nullptr)); }
  Status set_parameters(const OSSL_PARAM* parameters) { return check(init({}, {}, parameters)); }

  // For modes whose output is as long as their input. ECB and CBC take whole blocks only.
  Status transform(ByteView input, std::uint8_t* output) {
    return input.empty() ? CKR_OK : process(input, {output, input.size()}).status();
  }
  // Gives the number of bytes written.
  Result<std::size_t> process(ByteView input, ByteSpan output);

  // For authenticated modes.
  Status announce_size(std::size_t size);
  Status add_associated_data(ByteView data);
  Status write_tag(ByteSpan tag);
  Status verify_tag(ByteView tag);

 private:
  struct Functions {
    OSSL_FUNC_cipher_newctx_fn* create;
    OSSL_FUNC_cipher_dupctx_fn* duplicate;
    OSSL_FUNC_cipher_freectx_fn* free;
    OSSL_FUNC_cipher_encrypt_init_fn* init;
    OSSL_FUNC_cipher_update_fn* process;
    OSSL_FUNC_cipher_final_fn* finish;
    OSSL_FUNC_cipher_get_ctx_params_fn* get;
    OSSL_FUNC_cipher_set_ctx_params_fn* set;
  };

  CipherState(const OSSL_DISPATCH* implementation, Direction direction, std::size_t block_size);

  int init(ByteView key, ByteView iv, const OSSL_PARAM* parameters) {
    return functions_.init(context_, key.data(), key.size(), iv.data(), iv.size(), parameters);
  }
  int finish();

  Functions functions_;
  void* context_;
  Direction direction_;
  std::size_t block_size_;
};

}  // namespace p11emu::token
