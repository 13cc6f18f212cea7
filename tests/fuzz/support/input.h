#pragma once

#include <deque>

#include "tests/support/client.h"

namespace p11emu::test {

// Turns a fuzzer's bytes into choices; past their end, it reads zeros. It owns all the memory that
// it hands out, each piece in an allocation of exactly its size, so that ASan sees an overrun.
class Input {
 public:
  // `known` are values that mean something to the token, such as a curve's name or a key's parts.
  Input(ByteView data, std::span<const Bytes> known) : rest_(data), known_(known) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::uint8_t byte();
  // False once the bytes have run out.
  bool one_in(unsigned count) { return byte() % count == count - 1; }

  template <class Range>
  auto pick(const Range& choices) {
    return choices[byte() % std::size(choices)];
  }

  // Small, or at the edge of some range.
  CK_ULONG number();
  // Zeros, which may be null if there are none.
  ByteSpan room(std::size_t size);
  // Fresh bytes, a known value or an earlier output, perhaps damaged.
  ByteSpan bytes();
  void note_output(ByteView output) { outputs_.emplace_back(output.begin(), output.end()); }

  ByteSpan copy_of(ByteView bytes);
  template <class T>
  ByteSpan copy_of_value(const T& value) {
    return copy_of({reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
  }

 private:
  ByteSpan fresh_bytes();

  ByteView rest_;
  std::span<const Bytes> known_;
  std::vector<Bytes> outputs_;
  std::deque<Bytes> memory_;
};

// Stops the run, so that the fuzzer keeps the input.
void expect(bool condition, const char* rule);

}  // namespace p11emu::test
