// Views of text and of values as the bytes that the standard's calls take. None of them copies.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "common/cryptoki/pkcs11.h"

namespace p11emu {

template <class Element>
  requires std::is_trivially_copyable_v<Element>
ByteView memory_of_array(std::span<const Element> elements) {
  return {reinterpret_cast<const std::uint8_t*>(elements.data()), elements.size_bytes()};
}

// Of a number or a structure, in the host's own layout.
template <class Value>
ByteView memory_of(const Value& value) {
  return memory_of_array<Value>({&value, 1});
}

inline ByteView bytes_of_text(std::string_view text) { return memory_of_array<char>(text); }

inline std::string_view text_of_bytes(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace p11emu
