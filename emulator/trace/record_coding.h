// How numbers and values are written in a record's body.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include "emulator/trace/records.h"

namespace p11emu::coding {

// A type, and the body's length in two bytes.
inline constexpr std::size_t kRecordHead = 3;

// Seven bits to a byte, the lowest first.
[[gnu::always_inline]] inline std::uint8_t* put_number(std::uint64_t number, std::uint8_t* out) {
  for (; number >= 0x80; number >>= 7) {
    *out++ = static_cast<std::uint8_t>(number | 0x80);
  }
  *out++ = static_cast<std::uint8_t>(number);
  return out;
}

inline constexpr std::size_t kLongestText = 255;

inline std::int64_t nanoseconds(Duration time) {
  return static_cast<std::int64_t>(time.count() + (time.count() < 0 ? -0.5 : 0.5));
}

inline std::uint8_t* put_text(std::string_view text, std::uint8_t* out,
                              std::size_t longest = kLongestText) {
  text = text.substr(0, longest);
  return std::ranges::copy(text, put_number(text.size(), out)).out;
}

inline std::uint8_t* close_record(RecordType type, std::uint8_t* head, std::uint8_t* end) {
  const auto length = static_cast<std::uint16_t>(end - head - kRecordHead);
  head[0] = static_cast<std::uint8_t>(type);
  std::memcpy(head + 1, &length, sizeof length);
  return end;
}

class BodyReader {
 public:
  explicit BodyReader(std::span<const std::uint8_t> body)
      : next_(body.data()), end_(body.data() + body.size()) {}

  [[gnu::always_inline]] std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    if (next_ != end_ && *next_ < 0x80 && *next_ <= most) [[likely]] {
      return *next_++;
    }
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && next_ != end_; shift += 7) {
      const std::uint64_t byte = *next_++;
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80 && number <= most) {
        return number;
      }
      if (byte < 0x80) {
        break;
      }
    }
    throw BadRecord();
  }

  std::string_view take(std::uint64_t size) {
    if (size > static_cast<std::uint64_t>(end_ - next_)) {
      throw BadRecord();
    }
    return {reinterpret_cast<const char*>(std::exchange(next_, next_ + size)), size};
  }

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  // For a field that an earlier format lacks.
  std::uint64_t number_or_zero() { return at_end() ? 0 : number(); }

  std::string text() { return std::string(take(number())); }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

// One number has the form, and a bit for each of the shape and the number that follow the length.
inline constexpr std::uint64_t kFormBits = 3;
inline constexpr std::uint64_t kHasShape = 1 << 2;
inline constexpr std::uint64_t kHasNumber = 1 << 3;

[[gnu::always_inline]] inline std::uint8_t* put_value(const TracedValue& value, std::uint8_t* out) {
  const bool has_shape = std::bit_cast<std::uint64_t>(value.shape) != 0;
  *out++ =
      static_cast<std::uint8_t>(static_cast<std::uint64_t>(value.form) |
                                (has_shape ? kHasShape : 0) | (value.number != 0 ? kHasNumber : 0));
  if (value.form == TracedValue::Form::kBytes) {
    out = put_number(value.length, out);
  }
  if (has_shape) {
    out = put_number(value.shape.classes, out);
    out = put_number(static_cast<std::uint64_t>(value.shape.first), out);
    out = put_number(value.shape.name, out);
  }
  return value.number != 0 ? put_number(value.number, out) : out;
}

TracedValue take_value(BodyReader& body);

}  // namespace p11emu::coding
