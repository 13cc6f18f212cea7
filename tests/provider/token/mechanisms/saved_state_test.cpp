#include <algorithm>
#include <bit>

#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

class SavedState : public MechanismTest {
 protected:
  Bytes state_after(CK_MECHANISM_TYPE digest, const Bytes& input) {
    check(digest_init(digest));
    check(update(client->C_DigestUpdate, input));
    Bytes state = client.call(client->C_GetOperationState);
    check(client->C_SessionCancel(session, CKF_DIGEST));
    return state;
  }

  CK_RV restore(const Bytes& state, CK_OBJECT_HANDLE with_key = CK_INVALID_HANDLE) {
    return client->C_SetOperationState(session, pointer(state), state.size(), with_key,
                                       CK_INVALID_HANDLE);
  }

  static Bytes with_checksum(const Bytes& body) {
    return body + slice(reference::digest("SHA256", body), 0, 8);
  }

  const std::vector<std::pair<const char*, CK_MECHANISM_TYPE>> saveable{
      {"MD5", CKM_MD5},       {"SHA1", CKM_SHA_1},    {"SHA224", CKM_SHA224},
      {"SHA256", CKM_SHA256}, {"SHA384", CKM_SHA384}, {"SHA512", CKM_SHA512}};
};

TEST_F(SavedState, GoesOnInAnotherSession) {
  for (const auto& [name, digest] : saveable) {
    const Bytes head = seeded_bytes(random() % 400, 1);
    const Bytes tail = seeded_bytes(random() % 400, 2);
    const Bytes state = state_after(digest, head);
    session = client.open_session();
    ASSERT_OK(init(client->C_EncryptInit, CKM_AES_ECB, aes_key()));
    ASSERT_OK(restore(state));
    EXPECT_RV(attempt(client->C_EncryptFinal).result, CKR_OPERATION_NOT_INITIALIZED);
    ASSERT_OK(update(client->C_DigestUpdate, tail));
    EXPECT_EQ(attempt(client->C_DigestFinal).output, reference::digest(name, head + tail));
    session = client.session();
  }
}

TEST_F(SavedState, OfVersionOneIsStillRead) {
  if (std::endian::native != std::endian::little) {
    GTEST_SKIP() << "a saved state is in the byte order of its host";
  }
  // MD5 after "abc".
  const Bytes header = from_hex("0100010010020000");
  const Bytes context = from_hex(
                            "0123456789abcdeffedcba9876543210"
                            "1800000000000000"
                            "616263") +
                        Bytes(61) + Bytes{3, 0, 0, 0};
  ASSERT_OK(restore(with_checksum(header + context)));
  EXPECT_EQ(client.call(client->C_DigestFinal), from_hex("900150983cd24fb0d6963f7d28e17f72"));
  EXPECT_RV(restore(with_checksum(from_hex("0200010010020000") + context)),
            CKR_SAVED_STATE_INVALID);
}

TEST_F(SavedState, IsRefusedIfItWouldBePartialOrShowAKey) {
  EXPECT_RV(attempt(client->C_GetOperationState).result, CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(init(client->C_EncryptInit, CKM_AES_ECB, aes_key()));
  EXPECT_RV(attempt(client->C_GetOperationState).result, CKR_STATE_UNSAVEABLE);
  ASSERT_OK(digest_init());
  EXPECT_RV(attempt(client->C_GetOperationState).result, CKR_STATE_UNSAVEABLE);
  ASSERT_OK(attempt(client->C_EncryptFinal).result);
  EXPECT_OK(attempt(client->C_GetOperationState).result);
  ASSERT_OK(client->C_DigestKey(session, aes_key()));
  EXPECT_RV(attempt(client->C_GetOperationState).result, CKR_STATE_UNSAVEABLE);
  ASSERT_OK(attempt(client->C_DigestFinal).result);
  ASSERT_OK(digest_init(CKM_SHA3_256));
  EXPECT_RV(attempt(client->C_GetOperationState).result, CKR_STATE_UNSAVEABLE);
}

TEST_F(SavedState, HoldsNothingOfAnEarlierDigest) {
  const Bytes secret = seeded_bytes(32);
  for (const auto& [name, digest] : saveable) {
    client.digest(How(digest), secret);
    const Bytes state = state_after(digest, {});
    EXPECT_TRUE(std::ranges::search(state, secret).empty()) << name;
  }
}

TEST_F(SavedState, DamagedOneLeavesTheSessionAlone) {
  const Bytes state = state_after(CKM_SHA256, bytes_of("abc"));
  ASSERT_OK(digest_init(CKM_SHA_1));
  for (std::size_t index = 0; index < state.size(); ++index) {
    EXPECT_RV(restore(flipped(state, index)), CKR_SAVED_STATE_INVALID);
    EXPECT_RV(
        restore(slice(state + Bytes(1), 0, index + 1 == state.size() ? index + 2 : index + 1)),
        CKR_SAVED_STATE_INVALID);
  }
  EXPECT_RV(restore(state, aes_key()), CKR_KEY_NOT_NEEDED);
  EXPECT_EQ(client.call(client->C_DigestFinal), reference::digest("SHA1", {}));
}

TEST_F(SavedState, ForgedOneIsRefusedOrHarmless) {
  for (const auto& [name, digest] : saveable) {
    const Bytes state = state_after(digest, bytes_of("abc"));
    int refused = 0;
    for (std::size_t index = 0; index < state.size() - 8; ++index) {
      Bytes body = slice(state, 0, state.size() - 8);
      body[index] = 0xff;
      if (restore(with_checksum(body)) == CKR_SAVED_STATE_INVALID) {
        ++refused;
        continue;
      }
      ASSERT_OK(update(client->C_DigestUpdate, Bytes(200)));
      ASSERT_EQ(client.call(client->C_DigestFinal).size(), reference::digest(name, {}).size());
    }
    // The version, the mechanism and the count of buffered bytes, at least.
    EXPECT_GE(refused, 10) << name;
  }
}

}  // namespace
}  // namespace p11emu::test
