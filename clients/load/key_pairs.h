// RSA and elliptic-curve keys to measure with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "clients/module/key_uri.h"
#include "clients/module/session.h"

namespace p11emu::clients {

struct KeyPair {
  // CKK_RSA or CKK_EC.
  CK_KEY_TYPE type;
  // Empty if the token does not tell, or the curve is not one of NIST's.
  std::optional<std::uint64_t> bits;
  CK_OBJECT_HANDLE private_key;
  // CK_INVALID_HANDLE if the token holds only the private half.
  CK_OBJECT_HANDLE public_key;
};

// Empty if `uri` names no private key. Throws if it names several, or one of another type.
std::optional<KeyPair> find_key_pair(const Session& session, const KeyUri& uri);

// Session keys of one type and size. The host makes the key, since a device may take minutes.
class KeyPairSource {
 public:
  // Throws UsageError unless the size is 512 to 8192 for RSA, or that of a NIST curve.
  KeyPairSource(CK_KEY_TYPE type, std::uint64_t bits);

  // Imports the key, or has the device generate one if it forbids that. Throws ModuleError.
  [[nodiscard]] KeyPair put_on(const Session& session) const;

  using Attributes = std::map<CK_ATTRIBUTE_TYPE, std::vector<CK_BYTE>>;

 private:
  [[nodiscard]] KeyPair import(const Session& session) const;
  [[nodiscard]] KeyPair generate(const Session& session) const;

  CK_KEY_TYPE type_;
  std::uint64_t bits_;
  Attributes public_values_;
  Attributes private_values_;
};

}  // namespace p11emu::clients
