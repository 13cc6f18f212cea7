#include "tests/fuzz/support/input.h"

#include <algorithm>
#include <climits>
#include <cstdio>

namespace p11emu::test {

std::uint8_t Input::byte() { return empty() ? 0 : std::exchange(rest_, rest_.subspan(1)).front(); }

CK_ULONG Input::number() {
  constexpr auto kEdges =
      std::to_array<CK_ULONG>({255, 256, 257, 384, 512, 1024, 2048, 65535, 65536, 65537, INT_MAX,
                               INT_MAX + 1UL, UINT_MAX, LONG_MAX, ULONG_MAX - 7, ULONG_MAX});
  const std::size_t choice = byte();
  const std::size_t first_edge = 256 - kEdges.size();
  return choice < first_edge ? choice : kEdges[choice - first_edge];
}

ByteSpan Input::room(std::size_t size) {
  if (size == 0) {
    return one_in(2) ? ByteSpan() : room(1).subspan(1);
  }
  return memory_.emplace_back(size);
}

ByteSpan Input::copy_of(ByteView bytes) {
  const ByteSpan copy = room(bytes.size());
  std::ranges::copy(bytes, copy.begin());
  return copy;
}

// Only the first few are the fuzzer's, so that long values leave it bytes for other choices.
ByteSpan Input::fresh_bytes() {
  constexpr auto kUsualSizes = std::to_array<std::size_t>({16, 8, 12, 20, 24, 32, 48, 64, 1024});
  const ByteSpan fresh = room(one_in(2) ? byte() : pick(kUsualSizes));
  const std::size_t chosen = std::min<std::size_t>(byte() % 16, fresh.size());
  std::ranges::fill(fresh, byte());
  std::ranges::generate(fresh.first(chosen), [&] { return byte(); });
  return fresh;
}

ByteSpan Input::bytes() {
  if (!one_in(2)) {
    return fresh_bytes();
  }
  const ByteView whole = one_in(2) && !outputs_.empty()
                             ? outputs_[outputs_.size() - 1 - byte() % outputs_.size()]
                             : known_[byte() % known_.size()];
  const ByteSpan copy = copy_of(one_in(8) ? whole.first(byte() % (whole.size() + 1)) : whole);
  if (!copy.empty() && one_in(4)) {
    const std::size_t at = byte() % copy.size();
    copy[at] = byte();
  }
  return copy;
}

void expect(bool condition, const char* rule) {
  if (!condition) {
    std::fprintf(stderr, "Broken rule: %s\n", rule);
    std::abort();
  }
}

}  // namespace p11emu::test
