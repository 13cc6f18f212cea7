#include <array>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

using Sessions = TokenTest;

TEST_F(Sessions, ShareOneLogin) {
  const CK_SESSION_HANDLE read_only = client().open_session(0);
  EXPECT_EQ(state(read_only), CKS_RO_USER_FUNCTIONS);
  EXPECT_RV(client().login(), CKR_USER_ALREADY_LOGGED_IN);
  EXPECT_RV(client().login(CKU_SO, kSoPin), CKR_USER_ANOTHER_ALREADY_LOGGED_IN);
  ASSERT_OK(p11()->C_Logout(read_only));
  EXPECT_EQ(state(session()), CKS_RW_PUBLIC_SESSION);
  EXPECT_RV(p11()->C_Logout(session()), CKR_USER_NOT_LOGGED_IN);
  EXPECT_RV(client().login(7), CKR_USER_TYPE_INVALID);
  ASSERT_OK(p11()->C_LoginUser(read_only, CKU_USER, pointer(kUserPin), kUserPin.size(),
                               pointer("anyone"), 6));
  EXPECT_EQ(state(session()), CKS_RW_USER_FUNCTIONS);
}

TEST_F(Sessions, TheSoAndReadOnlySessionsExcludeEachOther) {
  CK_SESSION_HANDLE read_only = client().open_session(0);
  ASSERT_OK(p11()->C_Logout(session()));
  EXPECT_RV(client().login(CKU_SO, kSoPin), CKR_SESSION_READ_ONLY_EXISTS);
  ASSERT_OK(p11()->C_CloseSession(read_only));
  become_so();
  EXPECT_EQ(state(session()), CKS_RW_SO_FUNCTIONS);
  EXPECT_RV(p11()->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &read_only),
            CKR_SESSION_READ_WRITE_SO_EXISTS);
}

TEST_F(Sessions, AreSerialAndCounted) {
  CK_SESSION_HANDLE opened = 0;
  EXPECT_RV(p11()->C_OpenSession(0, 0, nullptr, nullptr, &opened),
            CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  opened = client().open_session(0);
  EXPECT_EQ(token_info().ulSessionCount, 2);
  EXPECT_EQ(token_info().ulRwSessionCount, 1);
}

TEST_F(Sessions, RunOutAtTheAdvertisedNumber) {
  CK_SESSION_HANDLE opened = 0;
  for (CK_ULONG left = token_info().ulMaxSessionCount - 1; left > 0; --left) {
    opened = client().open_session();
  }
  CK_SESSION_HANDLE extra = 0;
  EXPECT_RV(p11()->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &extra),
            CKR_SESSION_COUNT);
  ASSERT_OK(p11()->C_CloseSession(opened));
  EXPECT_OK(p11()->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &extra));
}

TEST_F(Sessions, AClosedHandleStaysInvalid) {
  const CK_SESSION_HANDLE closed = client().open_session();
  ASSERT_OK(p11()->C_CloseSession(closed));
  EXPECT_NE(client().open_session(), closed);
  CK_SESSION_INFO info{};
  for (const CK_SESSION_HANDLE bad : {closed, 0UL, 1UL, 999UL, ~0UL}) {
    EXPECT_RV(p11()->C_GetSessionInfo(bad, &info), CKR_SESSION_HANDLE_INVALID);
    EXPECT_RV(p11()->C_CloseSession(bad), CKR_SESSION_HANDLE_INVALID);
  }
}

TEST_F(Sessions, ClosingTheLastLogsOut) {
  ASSERT_OK(p11()->C_CloseSession(session()));
  EXPECT_EQ(state(client().open_session()), CKS_RW_PUBLIC_SESSION);
}

TEST_F(Sessions, ObjectsAreSharedAndEndWithTheirMaker) {
  const CK_SESSION_HANDLE maker = client().open_session();
  ASSERT_OK(try_create(aes_key({{CKA_LABEL, "theirs"}}), maker));
  const CK_OBJECT_HANDLE ours = client().create(aes_key());
  const CK_OBJECT_HANDLE theirs = only({{CKA_LABEL, "theirs"}});
  EXPECT_OK(try_encrypt(theirs));
  ASSERT_OK(p11()->C_CloseSession(maker));
  EXPECT_RV(try_encrypt(theirs), CKR_KEY_HANDLE_INVALID);
  EXPECT_EQ(client().find({}), Handles{ours});
}

TEST_F(Sessions, ReadOnlyOnesLeaveTokenObjectsAlone) {
  const CK_OBJECT_HANDLE stored = client().create(data_object("stored", {{CKA_TOKEN, true}}));
  const CK_SESSION_HANDLE read_only = client().open_session(0);
  EXPECT_OK(try_create(data_object("passing"), read_only));
  EXPECT_RV(try_create(data_object("new", {{CKA_TOKEN, true}}), read_only), CKR_SESSION_READ_ONLY);
  CK_ATTRIBUTE label{CKA_LABEL, nullptr, 0};
  EXPECT_RV(p11()->C_SetAttributeValue(read_only, stored, &label, 1), CKR_SESSION_READ_ONLY);
  EXPECT_RV(p11()->C_DestroyObject(read_only, stored), CKR_SESSION_READ_ONLY);
  EXPECT_RV(p11()->C_SetPIN(read_only, pointer(kUserPin), 4, pointer("5678"), 4),
            CKR_SESSION_READ_ONLY);
}

TEST_F(Sessions, PrivateHandlesDieForGoodAtLogout) {
  const CK_OBJECT_HANDLE stored = client().create(aes_key({{CKA_TOKEN, true}}));
  const CK_OBJECT_HANDLE passing = client().create(aes_key());
  const CK_OBJECT_HANDLE open = client().create(aes_key({{CKA_PRIVATE, false}}));
  const CK_SESSION_HANDLE other = client().open_session();
  ASSERT_OK(try_encrypt(stored, other));

  become_so();
  EXPECT_EQ(client().find({}), Handles{open});
  EXPECT_RV(try_create(data_object("", {{CKA_PRIVATE, true}})), CKR_USER_NOT_LOGGED_IN);
  become_user();
  EXPECT_RV(try_encrypt(stored, other), CKR_KEY_HANDLE_INVALID);
  EXPECT_RV(try_get(passing), CKR_OBJECT_HANDLE_INVALID);
  EXPECT_OK(try_encrypt(open));
  EXPECT_OK(try_encrypt(only({{CKA_PRIVATE, true}})));
}

TEST_F(Sessions, LogoutEndsASignatureWithAPrivateKey) {
  CK_MECHANISM ecdsa = mechanism(CKM_ECDSA);
  ASSERT_OK(p11()->C_SignInit(session(), &ecdsa, ec_pair({}, {}).private_key));
  ASSERT_OK(p11()->C_Logout(client().open_session()));
  std::array<CK_BYTE, 64> buffer{};
  CK_ULONG size = buffer.size();
  EXPECT_RV(p11()->C_Sign(session(), buffer.data(), 32, buffer.data(), &size),
            CKR_OPERATION_NOT_INITIALIZED);
}

TEST_F(Sessions, AnAlwaysAuthenticateKeyNeedsThePinForEachUse) {
  const CK_OBJECT_HANDLE key = ec_pair({}, {{CKA_ALWAYS_AUTHENTICATE, true}}).private_key;
  CK_MECHANISM ecdsa = mechanism(CKM_ECDSA);
  const auto sign = [&] {
    std::array<CK_BYTE, 64> signature{};
    CK_ULONG size = signature.size();
    return p11()->C_Sign(session(), pointer(Bytes(32, 1)), 32, signature.data(), &size);
  };
  EXPECT_RV(client().login(CKU_CONTEXT_SPECIFIC), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(p11()->C_SignInit(session(), &ecdsa, key));
  EXPECT_RV(client().login(CKU_CONTEXT_SPECIFIC, "0000"), CKR_PIN_INCORRECT);
  ASSERT_OK(client().login(CKU_CONTEXT_SPECIFIC));
  EXPECT_OK(sign());
  ASSERT_OK(p11()->C_SignInit(session(), &ecdsa, key));
  EXPECT_RV(sign(), CKR_USER_NOT_LOGGED_IN);
}

TEST_F(Sessions, LockingThePinInAnOperationLogsOut) {
  CK_MECHANISM ecdsa = mechanism(CKM_ECDSA);
  const KeyPair pair = ec_pair({}, {{CKA_ALWAYS_AUTHENTICATE, true}});
  ASSERT_OK(p11()->C_SignInit(session(), &ecdsa, pair.private_key));
  for (int attempt = 0; attempt < 10; ++attempt) {
    EXPECT_RV(client().login(CKU_CONTEXT_SPECIFIC, "0"), CKR_PIN_INCORRECT);
  }
  EXPECT_RV(client().login(CKU_CONTEXT_SPECIFIC), CKR_PIN_LOCKED);
  EXPECT_EQ(state(session()), CKS_RW_PUBLIC_SESSION);
}

}  // namespace
}  // namespace p11emu::test
