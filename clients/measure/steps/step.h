// One cryptographic operation, with all that its time depends on.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/module/keys/recipes.h"
#include "common/cryptoki/algorithm.h"
#include "common/cryptoki/pkcs11.h"

namespace p11emu::clients {

enum class Action : std::uint8_t {
  kEncrypt,
  kDecrypt,
  kDigest,
  kMac,
  kSign,
  kVerify,
  // The steps that make a key also destroy it.
  kGenerate,
  kAgree,
  kRandom,
  kEncryptThenMac,
  kDigestAndEncrypt,
  kEncapsulate,
  kDecapsulate,
  // Of an AES key of kWrappedKeySize.
  kWrap,
  kUnwrap,
  // With `hkdf`, or by encrypting data with AES-ECB.
  kDerive,
};

// A whole number of blocks for every cipher.
inline constexpr ByteCount kSmallestSize = 16_B;
inline constexpr ByteCount kLargestSize = 16_B * 1024 * 1024;
inline constexpr ByteCount kFurthestOffset = 4095_B;
// A key pair's usual input: a ready hash, so that the device hashes nothing, or a secret.
inline constexpr ByteCount kSignedBytes = 32_B;
inline constexpr ByteCount kWrappedKeySize = 32_B;

struct Step {
  Action action = Action::kDigest;
  Algorithm algorithm;
  // The MAC or the digest that goes with a cipher.
  std::optional<Algorithm> second;
  // Of a key pair, unless the algorithm names its parameter set.
  std::uint32_t key_bits = 0;

  ByteCount bytes;
  // When decrypting, the start of `bytes` that needs a call of its own. For encrypt-then-MAC,
  // further bytes that only the MAC covers.
  ByteCount header;
  // From the start of a page to the input, and to the output.
  ByteCount offset;
  // The updates that the bytes are spread over; 0 for a single-part call.
  std::uint64_t updates = 0;
  // So many such operations in one batch; 0 for one, by the standard's calls.
  std::uint64_t batch = 0;
  // Of the key that it uses, or generates.
  KeyPlace place = KeyPlace::kAny;

  // The algorithm's, or both joined by '+'.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool uses_key_pair() const { return algorithm.family() == Family::kPublicKey; }
  [[nodiscard]] bool makes_key() const;
  [[nodiscard]] std::uint64_t operations() const { return batch == 0 ? 1 : batch; }
  // With a cipher's padding to whole blocks.
  [[nodiscard]] ByteCount input_size() const;
  [[nodiscard]] bool is_multi_part() const;
  // The start and length of each update.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> parts() const;

  auto operator<=>(const Step&) const = default;
};

// Init and one call of what the algorithm is usually for: a cipher encrypts, `rsa-private` signs.
// A key pair has its usual size unless `key_bits` is given.
Step step_of(Algorithm algorithm, ByteCount bytes, std::uint32_t key_bits = 0);

// The same, for another action, such as kUnwrap.
Step step_of(Action action, Algorithm algorithm, ByteCount bytes, std::uint32_t key_bits = 0);

// Does a step once. Whatever it needs was made beforehand.
using Performance = std::function<void()>;
Performance repeated(Performance once, std::uint64_t times);

using Algorithms = std::vector<Algorithm>;

// The digests, ciphers and HMACs that steps can have. Within each family, the first is the default
// and the next ones stand in for it.
Algorithms bulk_algorithms();
Algorithms bulk_algorithms(Family family);
// The operations of all parameter sets. The most used set of each algorithm is first, and in each
// set the private key's operation.
Algorithms post_quantum_algorithms();
// The bulk ones, signing and verifying with RSA and ECDSA, and what post-quantum keys are used for.
Algorithms bulk_and_public_key_algorithms();

// A broad name such as `des3` or `aes-gcm` gives the first of the choices that it covers.
std::optional<Algorithm> find_among(const Algorithms& choices, std::string_view name);
// The same, but throws UsageError.
Algorithm choose_among(const Algorithms& choices, std::string_view name);
// For a message. A mistyped name gets the nearest choice, and another algorithm's gets them all.
std::string why_not_among(const Algorithms& choices, std::string_view name);
// The plainest of the mechanisms that compute the algorithm, and the type of its key.
CK_MECHANISM_TYPE mechanism_of(Algorithm algorithm);
CK_KEY_TYPE key_type_for(Algorithm algorithm);

}  // namespace p11emu::clients
