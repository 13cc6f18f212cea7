#pragma once

#include "provider/interface/arguments.h"

namespace p11emu {

// The C functions take no const pointers.
template <class T>
T* raw(std::span<const T> items) {
  return const_cast<T*>(items.data());
}

// Many modules refuse a null pointer even with a length of zero.
inline CK_BYTE_PTR never_null(ByteView bytes) {
  static constinit CK_BYTE nothing = 0;
  return bytes.data() == nullptr ? &nothing : raw(bytes);
}

}  // namespace p11emu
