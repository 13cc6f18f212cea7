// What is timed, and the two ways of doing it.
#pragma once

#include <functional>

#include "tests/support/client.h"

namespace p11emu::test {

enum class Task : std::uint8_t { kDigest, kDigestUpdate, kEncrypt, kRsaSign, kEcdsaSign };

// SHA-256, AES-128-CBC without padding, RSA-2048 with PKCS#1 v1.5 padding, or ECDSA on P-256.
struct Job {
  std::string_view name;
  Task task;
  std::size_t bytes;
};

inline constexpr std::array<std::uint8_t, 16> kAesKey = {1, 2, 3};
inline constexpr std::array<std::uint8_t, 16> kIv = {4, 5, 6};

// On pages of their own, so that all who do a job have the same alignment and share no cache line.
struct alignas(4096) Buffers {
  std::array<std::uint8_t, 16384> in{};
  std::array<std::uint8_t, 16384> out{};
};

// Does a job so many times over. Each belongs to one thread at a time.
using Runner = std::function<void(Buffers& buffers, std::size_t repeats)>;

// `once` returns whether it succeeded.
template <class Once>
Runner repeating(const Once& once) {
  return [once](Buffers& buffers, std::size_t repeats) {
    for (; repeats > 0; --repeats) {
      if (!once(buffers)) {
        throw std::runtime_error("a timed call failed");
      }
    }
  };
}

Runner libcrypto_runner(const Job& job);

enum class Storage : std::uint8_t { kSession, kToken };

// A module with one key for each task, which all its runners share. Each has its own session.
class ModuleUnderTest {
 public:
  ModuleUnderTest(const Library& library, CK_SLOT_ID slot, Storage storage);

  [[nodiscard]] Runner runner(const Job& job) const;

 private:
  [[nodiscard]] CK_SESSION_HANDLE open_session() const;
  [[nodiscard]] CK_OBJECT_HANDLE generate_pair(CK_MECHANISM_TYPE type, Attributes public_key,
                                               const Attributes& private_key) const;

  const CK_FUNCTION_LIST_3_0& functions_;
  CK_SLOT_ID slot_;
  CK_OBJECT_HANDLE aes_key_ = CK_INVALID_HANDLE;
  CK_OBJECT_HANDLE rsa_key_;
  CK_OBJECT_HANDLE ec_key_;
};

}  // namespace p11emu::test
