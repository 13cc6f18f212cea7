// Public and private keys, between attributes and libcrypto.
#pragma once

#include "provider/token/crypto/libcrypto.h"
#include "provider/token/objects/object.h"

namespace p11emu::token {

enum class KeyHalf : std::uint8_t { kPublic, kPrivate };

// How one type of key is converted.
struct KeyFormat {
  // Checks the material as it goes.
  Result<Pkey> (*load)(const AttributeSet& attributes, KeyHalf half);
  Status (*store)(const EVP_PKEY& key, KeyHalf half, AttributeSet& attributes);
  // The DER of its SubjectPublicKeyInfo.
  Result<SecretBytes> (*public_key_info)(const EVP_PKEY& key);
};

// CKR_ATTRIBUTE_VALUE_INVALID if it is not the type of an asymmetric key.
Result<const KeyFormat*> key_format(CK_KEY_TYPE type);

// Loaded at first use; it lives as long as the object.
Result<EVP_PKEY*> prepared_key(const Object& key);

// The class, the key type and the material.
Result<AttributeSet> attributes_of(const EVP_PKEY& key, CK_KEY_TYPE type, KeyHalf half);

// PKCS#8, the form in which private keys are wrapped. Bytes after the encoding are ignored.
Result<SecretBytes> encode_private_key(const Object& key);
Result<AttributeSet> decode_private_key(ByteView encoded);

PkeyContext context_for(const char* algorithm);
PkeyContext context_for(EVP_PKEY& key);

// Makes a key or parameters, once `context` is set up for it.
Result<Pkey> generate(EVP_PKEY_CTX& context, CK_RV otherwise = CKR_FUNCTION_FAILED);

}  // namespace p11emu::token
