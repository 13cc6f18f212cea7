// For mechanisms that can do nothing until they have all of their input.
#pragma once

#include "provider/interface/secret_bytes.h"
#include "provider/token/operations/operation.h"

namespace p11emu::token {

class Gathered {
 public:
  static constexpr std::size_t kMaxSize = std::size_t{1} << 30;

  // `too_long` is the error past `kMaxSize`.
  explicit Gathered(CK_RV too_long) : too_long_(too_long) {}

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] CK_RV length_error() const { return too_long_; }

  Status add(ByteView part) {
    P11EMU_TRY(require(bytes_.size() + part.size() <= kMaxSize, too_long_));
    bytes_.insert(bytes_.end(), part.begin(), part.end());
    return CKR_OK;
  }

  // All the input. Input that comes in one part is neither copied nor kept.
  Result<ByteView> with(ByteView last_part) {
    if (bytes_.empty()) {
      return last_part;
    }
    P11EMU_TRY(add(last_part));
    return ByteView(bytes_);
  }

  void clear() { bytes_ = SecretBytes(); }

 private:
  CK_RV too_long_;
  SecretBytes bytes_;
};

// A mechanism that the standard gives no multi-part form. It takes parts all the same.
class SinglePartOperation : public Operation {
 public:
  explicit SinglePartOperation(CK_RV length_error) : gathered_(length_error) {}

  void end() final { gathered_.clear(); }
  [[nodiscard]] bool works_in_place() const final { return false; }

  [[nodiscard]] OutputSize output_size(std::size_t input_size, bool last) const final {
    return last ? size_for(gathered_.size() + input_size) : OutputSize{};
  }
  Status update(ByteView input, ByteSpan /*output*/) final { return gathered_.add(input); }
  Result<std::size_t> finish(ByteView input, ByteSpan output) final {
    return compute(P11EMU_TRY(gathered_.with(input)), output);
  }

 protected:
  Status valid_length(bool condition) const { return require(condition, gathered_.length_error()); }

 private:
  [[nodiscard]] virtual OutputSize size_for(std::size_t input_size) const = 0;
  // Can be repeated.
  virtual Result<std::size_t> compute(ByteView input, ByteSpan output) = 0;

  Gathered gathered_;
};

}  // namespace p11emu::token
