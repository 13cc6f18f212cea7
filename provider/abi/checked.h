// Turns the caller's pointers and lengths into references and spans, or throws BadArgument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "provider/interface/arguments.h"

namespace p11emu::entry {

// Caught by enter(), so it never leaves provider/abi.
struct BadArgument {
  CK_RV code = CKR_ARGUMENTS_BAD;
};

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) {
    throw BadArgument{};
  }
  return *pointer;
}

// Null with a length of zero is an empty array.
template <class T>
std::span<T> array(T* data, CK_ULONG count, CK_RV otherwise = CKR_ARGUMENTS_BAD) {
  if ((data == nullptr && count != 0) || count > PTRDIFF_MAX / sizeof(T)) {
    throw BadArgument{otherwise};
  }
  return {data, count};
}

template <class T>
Output<T> output(T* data, CK_ULONG* length) {
  return {data, required(length)};
}

inline ByteSpan parameter(void* data, CK_ULONG length, CK_RV otherwise = CKR_ARGUMENTS_BAD) {
  return array(static_cast<std::uint8_t*>(data), length, otherwise);
}

inline Mechanism mechanism(const CK_MECHANISM* raw) {
  const CK_MECHANISM& given = required(raw);
  return {given.mechanism,
          parameter(given.pParameter, given.ulParameterLen, CKR_MECHANISM_PARAM_INVALID)};
}

inline Template attributes(const CK_ATTRIBUTE* data, CK_ULONG count) {
  const Template all = array(data, count);
  for (const CK_ATTRIBUTE& attribute : all) {
    parameter(attribute.pValue, attribute.ulValueLen, CKR_ATTRIBUTE_VALUE_INVALID);
  }
  return all;
}

}  // namespace p11emu::entry
