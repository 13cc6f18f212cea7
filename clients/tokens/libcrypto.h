#pragma once

#include <openssl/x509.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

namespace p11emu::clients {

using Bytes = std::vector<std::uint8_t>;

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

template <class Object, auto kFree>
using Owned = std::unique_ptr<Object, FreeWith<kFree>>;

// `encode` is one of libcrypto's i2d functions.
template <class Object>
Bytes der_of(int (*encode)(const Object*, unsigned char**), const Object* object) {
  const int size = encode(object, nullptr);
  if (size <= 0) {
    throw std::runtime_error("libcrypto cannot encode a key or certificate");
  }
  Bytes der(size);
  std::uint8_t* next = der.data();
  encode(object, &next);
  return der;
}

}  // namespace p11emu::clients
