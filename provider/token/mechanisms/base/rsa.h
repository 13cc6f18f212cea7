// What the RSA mechanisms share. They differ in their padding, and so in their parameters.
#pragma once

#include <openssl/rsa.h>

#include "provider/token/mechanisms/base/signing.h"
#include "provider/token/mechanisms/mechanism.h"

namespace p11emu::token {

inline constexpr CK_FLAGS kRecovers = CKF_SIGN_RECOVER | CKF_VERIFY_RECOVER;

KeyTypes rsa_keys();

// A key, set up for one kind of operation with one padding.
class RsaContext {
 public:
  // libcrypto's two functions for one kind of operation.
  struct Action;

  static Result<RsaContext> open(const Object& key, OperationKind kind, int padding);

  [[nodiscard]] EVP_PKEY_CTX* get() const { return context_.get(); }
  [[nodiscard]] std::size_t bits() const { return bits_; }
  [[nodiscard]] std::size_t size() const { return (bits_ + 7) / 8; }
  // Whether it takes the padding off: it decrypts, or recovers what was signed.
  [[nodiscard]] bool unpads() const;
  [[nodiscard]] CK_RV length_error() const;

  // Any kind of operation but verifying. `output` has room for `size()` bytes.
  Result<std::size_t> apply(ByteView input, ByteSpan output);
  Status verify(ByteView data, ByteView signature);

 private:
  RsaContext(PkeyContext context, std::size_t bits, const Action& action)
      : context_(std::move(context)), bits_(bits), action_(&action) {}

  PkeyContext context_;
  std::size_t bits_;
  const Action* action_;
};

// Encrypts, decrypts, or signs or verifies with recovery.
class RsaCipher : public SinglePartOperation {
 public:
  // `overhead` is the least that the padding takes up.
  RsaCipher(RsaContext rsa, std::size_t overhead)
      : SinglePartOperation(rsa.length_error()), rsa_(std::move(rsa)), overhead_(overhead) {}

  Status start(ByteView parameter) override { return no_parameter(parameter); }

 protected:
  RsaContext& rsa() { return rsa_; }
  void set_overhead(std::size_t overhead) { overhead_ = overhead; }
  Result<std::size_t> compute(ByteView input, ByteSpan output) override;

 private:
  [[nodiscard]] OutputSize size_for(std::size_t input_size) const final;

  RsaContext rsa_;
  std::size_t overhead_;
};

class RsaSignature : public SigningOperation {
 public:
  // `hash` may be null.
  RsaSignature(RsaContext rsa, const Hash* hash) : SigningOperation(hash), rsa_(std::move(rsa)) {}

 protected:
  RsaContext& rsa() { return rsa_; }
  [[nodiscard]] std::size_t signature_size() const final { return rsa_.size(); }
  Status sign(ByteView data, ByteSpan signature) override;
  Status check_signature(ByteView data, ByteView signature) override;

 private:
  [[nodiscard]] virtual bool takes(std::size_t data_size) const = 0;

  RsaContext rsa_;
};

// Whether a mechanism that can do both is to be an RsaSignature, and not an RsaCipher.
constexpr bool is_signature(OperationKind kind) { return (flag_of(kind) & kSigns) != 0; }

}  // namespace p11emu::token
