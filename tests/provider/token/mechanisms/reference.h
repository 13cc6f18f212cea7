// The same computations through the system's libcrypto and its ordinary interface.
#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>

#include "tests/support/client.h"

namespace p11emu::test::reference {

// Named as for `openssl pkeyutl -pkeyopt` and `openssl kdf -kdfopt`.
using Options = std::vector<std::pair<std::string, std::string>>;
using Key = std::shared_ptr<EVP_PKEY>;

std::string hex(const Bytes& bytes);

Bytes digest(const char* hash, const Bytes& data);
Bytes mac(const char* name, const char* primitive, const Bytes& key, const Bytes& data);
Bytes encrypt(const std::string& cipher, const Bytes& key, const Bytes& iv, const Bytes& data,
              bool padded = false);
// The ciphertext, then the tag.
Bytes seal(const std::string& cipher, const Bytes& key, const Bytes& nonce,
           const Bytes& associated_data, const Bytes& data, int tag_size);
Bytes derive(const char* function, const Options& options, std::size_t size);

// From the object's CKA_PUBLIC_KEY_INFO.
Key public_key(const Client& client, CK_OBJECT_HANDLE object);
Key private_key(const Bytes& pkcs8);
// `hash` is null for EdDSA.
bool verifies(const Key& key, const char* hash, const Bytes& data, const Bytes& signature,
              const Options& options = {});
Bytes encrypt(const Key& key, const Bytes& data, const Options& options);
// From r and s side by side.
Bytes der_signature(const Bytes& pair);

}  // namespace p11emu::test::reference
