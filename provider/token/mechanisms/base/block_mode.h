#pragma once

#include <array>

#include "provider/token/mechanisms/base/cipher.h"

namespace p11emu::token {

// A mode that works on whole blocks, and holds what is left over until more comes.
class BlockMode : public Operation {
 public:
  explicit BlockMode(CipherState cipher) : cipher_(std::move(cipher)) {}
  ~BlockMode() override { explicit_bzero(held_.data(), held_.size()); }

  // Unless it is overridden, the parameter is the IV.
  Status start(ByteView parameter) override;
  void end() final { held_size_ = 0; }

  [[nodiscard]] OutputSize output_size(std::size_t input_size, bool /*last*/) const override {
    return {whole_blocks(held_size_ + input_size)};
  }
  [[nodiscard]] bool works_in_place() const final { return held_size_ == 0; }

  // Fills `output`, and holds the rest of the input, which is one block at most.
  Status update(ByteView input, ByteSpan output) final;
  Result<std::size_t> finish(ByteView input, ByteSpan output) override;

 protected:
  // The copy goes on from the same place.
  BlockMode(const BlockMode& other)
      : Operation(), cipher_(other.cipher_), held_(other.held_), held_size_(other.held_size_) {}

  [[nodiscard]] std::size_t block_size() const { return cipher_.block_size(); }
  [[nodiscard]] std::size_t held_size() const { return held_size_; }
  // Rounds down. Block sizes are powers of two.
  [[nodiscard]] std::size_t whole_blocks(std::size_t size) const {
    return size & ~(block_size() - 1);
  }

 private:
  void hold(ByteView bytes);

  CipherState cipher_;
  std::array<std::uint8_t, kAesBlockSize> held_{};
  std::size_t held_size_ = 0;
};

}  // namespace p11emu::token
