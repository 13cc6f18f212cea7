// Secrets leave the process's memory when the token is done with them. The tests keep their own
// copies on the stack, which is the one place that is not searched.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <sstream>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

using Secret = std::array<std::uint8_t, 32>;

// Only the sanitisers' shadow memory is larger.
constexpr off_t kLargestRegion = 64 << 20;

// Through the kernel, so that ASan does not object to reading freed memory.
bool region_holds(off_t start, off_t end, ByteView wanted) {
  const int memory = open("/proc/self/mem", O_RDONLY);
  std::array<std::uint8_t, 65536> chunk{};
  bool found = false;
  for (off_t at = start; at < end && !found; at += std::ssize(chunk) - std::ssize(wanted)) {
    const ssize_t size = pread(memory, chunk.data(), std::min(std::ssize(chunk), end - at), at);
    found = size > 0 && memmem(chunk.data(), size, wanted.data(), wanted.size()) != nullptr;
  }
  close(memory);
  return found;
}

bool in_memory(const Secret& secret) {
  // The allocator overwrites the start of what is freed, which would pass for wiping.
  const ByteView tail = ByteView(secret).last(16);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    char dash = 0;
    std::string access;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> access;
    if (access == "rw-p" && end - start <= kLargestRegion && !line.ends_with("[stack]") &&
        region_holds(static_cast<off_t>(start), static_cast<off_t>(end), tail)) {
      return true;
    }
  }
  return false;
}

Secret make_secret(unsigned seed) {
  Secret secret{};
  std::ranges::generate(secret, [random = std::minstd_rand(seed)]() mutable {
    return static_cast<std::uint8_t>(random() >> 8);
  });
  return secret;
}

class Wiping : public TokenTest {
 protected:
  CK_OBJECT_HANDLE import(Secret& value, CK_SESSION_HANDLE in, bool stored) const {
    const Attributes rest = {
        {CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_TOKEN, stored}};
    auto raw = as_template(rest);
    raw.push_back({CKA_VALUE, value.data(), value.size()});
    CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
    check(p11()->C_CreateObject(in, raw.data(), raw.size(), &key));
    return key;
  }
};

TEST_F(Wiping, ADestroyedKeyLeavesEverySessionThatUsedIt) {
  const CK_SESSION_HANDLE other = client().open_session();
  for (const bool stored : {false, true}) {
    Secret value = make_secret(1);
    const CK_OBJECT_HANDLE key = import(value, session(), stored);
    ASSERT_OK(try_encrypt(key, other));
    // The other session is left with the key as it was before this.
    ASSERT_OK(try_set(key, {{CKA_LABEL, "changed"}}));
    ASSERT_OK(try_encrypt(key));
    ASSERT_OK(try_encrypt(key, client().open_session()));
    ASSERT_TRUE(in_memory(value));
    ASSERT_OK(p11()->C_DestroyObject(session(), key));
    EXPECT_FALSE(in_memory(value));
  }
}

TEST_F(Wiping, ADestroyedKeyLastsUntilItsOperationEnds) {
  Secret value = make_secret(5);
  const CK_OBJECT_HANDLE key = import(value, session(), /*stored=*/false);
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  const Bytes expected = client().encrypt(ecb, key, Bytes(16));
  ASSERT_OK(p11()->C_EncryptInit(session(), &ecb, key));
  ASSERT_OK(p11()->C_DestroyObject(session(), key));
  EXPECT_EQ(client().call(p11()->C_Encrypt, Bytes(16)), expected);
  EXPECT_FALSE(in_memory(value));
}

TEST_F(Wiping, ADigestKeepsNothingOfAKey) {
  Secret value = make_secret(6);
  const CK_OBJECT_HANDLE key = import(value, session(), /*stored=*/false);
  CK_MECHANISM sha512 = mechanism(CKM_SHA512);
  ASSERT_OK(p11()->C_DigestInit(session(), &sha512));
  ASSERT_OK(p11()->C_DigestKey(session(), key));
  client().call(p11()->C_DigestFinal);
  ASSERT_OK(p11()->C_DestroyObject(session(), key));
  EXPECT_FALSE(in_memory(value));
}

TEST_F(Wiping, ASessionKeyAndItsScheduleGoWithTheSession) {
  Secret value = make_secret(2);
  const CK_SESSION_HANDLE other = client().open_session();
  const CK_OBJECT_HANDLE key = import(value, other, /*stored=*/false);
  ASSERT_OK(try_encrypt(key, other));
  ASSERT_OK(try_encrypt(key));
  ASSERT_TRUE(in_memory(value));
  ASSERT_OK(p11()->C_CloseSession(other));
  EXPECT_FALSE(in_memory(value));
}

TEST_F(Wiping, AStoredKeyAndItsScheduleGoAtLogout) {
  Secret value = make_secret(3);
  ASSERT_OK(try_encrypt(import(value, session(), /*stored=*/true), client().open_session()));
  ASSERT_TRUE(in_memory(value));
  ASSERT_OK(p11()->C_Logout(session()));
  EXPECT_FALSE(in_memory(value));
}

TEST_F(Wiping, APinIsNotKept) {
  const Secret secret = make_secret(4);
  const std::string_view pin(reinterpret_cast<const char*>(secret.data()), secret.size());
  ASSERT_OK(set_pin(kUserPin, pin));
  ASSERT_OK(p11()->C_Logout(session()));
  ASSERT_OK(client().login(CKU_USER, pin));
  EXPECT_FALSE(in_memory(secret));
}

}  // namespace
}  // namespace p11emu::test
