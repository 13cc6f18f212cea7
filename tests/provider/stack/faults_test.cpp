#include <fmt/core.h>

#include "tests/provider/stack/reference.h"
#include "tests/provider/stack/virtual_device.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

class Faults : public VirtualDevice {
 protected:
  static CK_RV draw(const Client& client, CK_SESSION_HANDLE session) {
    CK_BYTE byte = 0;
    return client->C_GenerateRandom(session, &byte, 1);
  }

  // A letter for each call: 'x' if it failed.
  static std::string pattern(const Client& client, int calls) {
    std::string letters;
    for (int call = 0; call < calls; ++call) {
      letters += draw(client, client.session()) == CKR_OK ? '.' : 'x';
    }
    return letters;
  }

  static CK_RV try_to_open(const Client& client) {
    CK_SESSION_HANDLE session = 0;
    return client->C_OpenSession(client.slot(), CKF_SERIAL_SESSION, nullptr, nullptr, &session);
  }

  static void let_pass(Duration time) { clock().wait_until(clock().now() + time); }

  CK_MECHANISM digest = mechanism(CKM_SHA256);
  Bytes out = Bytes(32);
  CK_ULONG size = 32;
};

TEST_P(Faults, StrikeAfterSoManyCallsAndSoManyTimes) {
  const Client& client = start("[[faults]]\ncall = 'C_Gen*Random'\nafter = 3\ncount = 2");
  EXPECT_RV(draw(client, 9999), CKR_SESSION_HANDLE_INVALID);
  EXPECT_EQ(pattern(client, 8), "...xx...");
}

TEST_P(Faults, FollowTheSeed) {
  const auto with_seed = [&](int seed) {
    return pattern(
        start(fmt::format(
            "device.seed = {}\n[[faults]]\ncall = 'C_GenerateRandom'\nprobability = 0.25", seed)),
        1000);
  };
  const std::string first = with_seed(1);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(first, 'x')), 250, 50);
  EXPECT_EQ(with_seed(1), first);
  EXPECT_NE(with_seed(2), first);
}

TEST_P(Faults, AnErrorCostsARequestAndEndsTheOperationButSparesSizeQueries) {
  const Client& client = start(R"(driver = { call = "1us", request = "20us" }
    device.setup = "300us"
    faults = [{ call = "C_Digest", count = 1, code = 0x80000007 }])");
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));
  EXPECT_OK(client->C_Digest(client.session(), out.data(), 1, nullptr, &size));
  const auto finish = [&] {
    return client->C_Digest(client.session(), out.data(), 1, out.data(), &size);
  };
  EXPECT_NEAR(micros([&] { EXPECT_RV(finish(), 0x80000007); }), 321, kExact);
  EXPECT_RV(finish(), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(client.digest(digest, {}), sha256({}));
}

TEST_P(Faults, StrikeUpdatesThatCoalescingHolds) {
  const Client& client =
      start("faults = [{ call = 'C_DigestUpdate', after = 1, count = 1 }]", "4KiB");
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));
  EXPECT_OK(client->C_DigestUpdate(client.session(), out.data(), 1));
  EXPECT_RV(client->C_DigestUpdate(client.session(), out.data(), 1), CKR_DEVICE_ERROR);
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));
  EXPECT_EQ(client.call(client->C_DigestFinal), sha256({}));
}

TEST_P(Faults, AShortBufferLeavesTheOperationActive) {
  const Client& client =
      start("faults = [{ call = 'C_Digest', count = 1, code = 'CKR_BUFFER_TOO_SMALL' }]");
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));
  size = 64;
  EXPECT_RV(client->C_Digest(client.session(), pointer("abc"), 3, out.data(), &size),
            CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(size, 32);
  EXPECT_EQ(client.call(client->C_Digest, bytes_of("abc")), sha256(bytes_of("abc")));
}

TEST_P(Faults, AShortBufferDoesNotCountAsACall) {
  const Client& client = start("faults = [{ call = 'C_Digest', after = 1 }]");
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));
  size = 0;
  EXPECT_RV(client->C_Digest(client.session(), out.data(), 1, out.data(), &size),
            CKR_BUFFER_TOO_SMALL);
  EXPECT_OK(client->C_Digest(client.session(), out.data(), 1, out.data(), &size));
}

TEST_P(Faults, CodesThatMeanALostSessionLoseIt) {
  for (const auto& [code, other_session] :
       {std::pair(CKR_SESSION_CLOSED, CKR_OK), {CKR_DEVICE_REMOVED, CKR_SESSION_HANDLE_INVALID}}) {
    const Client& client = start(
        fmt::format("faults = [{{ call = 'C_GenerateRandom', count = 1, code = {} }}]", code));
    const CK_SESSION_HANDLE other = client.open_session();
    EXPECT_RV(draw(client, client.session()), code);
    EXPECT_RV(draw(client, client.session()), CKR_SESSION_HANDLE_INVALID);
    EXPECT_RV(draw(client, other), other_session);
  }
}

TEST_P(Faults, AStallGoesOnOrFails) {
  const Client& client = start(R"(device.setup = "5us"
    [[faults]]
    call = "C_GenerateRandom"
    count = 1
    effect = "stall"
    duration = "1.01s"
    [[faults]]
    call = "C_GenerateRandom"
    effect = "stall"
    duration = "15min"
    code = "CKR_FUNCTION_FAILED")");
  EXPECT_NEAR(micros([&] { EXPECT_OK(draw(client, client.session())); }), 1.01e6 + 5, kExact);
  EXPECT_NEAR(micros([&] { EXPECT_RV(draw(client, client.session()), CKR_FUNCTION_FAILED); }),
              900e6 + 5, kExact);
}

TEST_P(Faults, AResetEndsSessionsLoginsAndHandlesButNotTokenObjects) {
  const Client& client = start(
      "faults = [{ call = 'C_GenerateRandom', count = 1, effect = 'reset', duration = '2s' }]",
      "4KiB");
  const auto data = [&](const char* label, bool stored) {
    return client.create(
        {{CKA_CLASS, CKO_DATA}, {CKA_LABEL, label}, {CKA_TOKEN, stored}, {CKA_PRIVATE, false}});
  };
  const CK_OBJECT_HANDLE stored = data("stored", true);
  data("passing", false);
  ASSERT_OK(client->C_DigestInit(client.session(), &digest));

  EXPECT_RV(draw(client, client.session()), CKR_DEVICE_ERROR);
  let_pass(1999ms);
  EXPECT_RV(try_to_open(client), CKR_DEVICE_ERROR);
  let_pass(1ms);
  EXPECT_RV(client->C_DigestUpdate(client.session(), out.data(), 1), CKR_SESSION_HANDLE_INVALID);

  const CK_SESSION_HANDLE session = client.open_session();
  CK_SESSION_INFO info{};
  ASSERT_OK(client->C_GetSessionInfo(session, &info));
  EXPECT_EQ(info.state, CKS_RW_PUBLIC_SESSION);
  EXPECT_RV(client->C_GetObjectSize(session, stored, &size), CKR_OBJECT_HANDLE_INVALID);

  std::array<CK_OBJECT_HANDLE, 4> found{};
  ASSERT_OK(client->C_FindObjectsInit(session, nullptr, 0));
  ASSERT_OK(client->C_FindObjects(session, found.data(), found.size(), &size));
  EXPECT_EQ(size, 1);
  Bytes label(6);
  CK_ATTRIBUTE attribute{CKA_LABEL, label.data(), label.size()};
  EXPECT_OK(client->C_GetAttributeValue(session, found[0], &attribute, 1));
  EXPECT_EQ(label, bytes_of("stored"));
}

TEST_P(Faults, KeysThatADerivationGivesInItsParameterWorkAfterAReset) {
  const Client& client =
      start("faults = [{ call = 'C_GenerateRandom', count = 1, effect = 'reset' }]");
  CK_MECHANISM_INFO offered{};
  if (client->C_GetMechanismInfo(client.slot(), CKM_SP800_108_COUNTER_KDF, &offered) != CKR_OK) {
    GTEST_SKIP() << "SoftHSM2 has no such derivation.";
  }
  // So that the later keys' handles are lower than some from before the reset.
  for (int object = 0; object < 20; ++object) {
    client.create({{CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}});
  }
  EXPECT_RV(draw(client, client.session()), CKR_DEVICE_ERROR);

  const CK_SESSION_HANDLE session = client.open_session();
  const Attributes kind{{CKA_CLASS, CKO_SECRET_KEY},
                        {CKA_KEY_TYPE, CKK_GENERIC_SECRET},
                        {CKA_VALUE_LEN, 48UL},
                        {CKA_DERIVE, true}};
  std::vector<CK_ATTRIBUTE> list = as_template(kind);
  CK_MECHANISM generate = mechanism(CKM_GENERIC_SECRET_KEY_GEN);
  CK_OBJECT_HANDLE base = CK_INVALID_HANDLE;
  ASSERT_OK(client->C_GenerateKey(session, &generate, list.data(), list.size(), &base));

  CK_SP800_108_COUNTER_FORMAT counter{CK_FALSE, 8};
  CK_PRF_DATA_PARAM input{CK_SP800_108_ITERATION_VARIABLE, &counter, sizeof counter};
  CK_OBJECT_HANDLE first = CK_INVALID_HANDLE;
  CK_OBJECT_HANDLE second = CK_INVALID_HANDLE;
  CK_DERIVED_KEY additional{list.data(), list.size(), &second};
  CK_SP800_108_KDF_PARAMS kdf{CKM_SHA256_HMAC, 1, &input, 1, &additional};
  CK_MECHANISM two_keys{CKM_SP800_108_COUNTER_KDF, &kdf, sizeof kdf};
  ASSERT_OK(client->C_DeriveKey(session, &two_keys, base, list.data(), list.size(), &first));

  // With no MAC, as in a cipher suite with GCM.
  CK_SSL3_KEY_MAT_OUT block{};
  CK_TLS12_KEY_MAT_PARAMS tls{
      .ulKeySizeInBits = 384, .pReturnedKeyMaterial = &block, .prfHashMechanism = CKM_SHA256};
  CK_MECHANISM four_keys{CKM_TLS12_KEY_SAFE_DERIVE, &tls, sizeof tls};
  ASSERT_OK(client->C_DeriveKey(session, &four_keys, base, list.data(), list.size(), nullptr));

  for (const CK_OBJECT_HANDLE key : {first, second, block.hClientMacSecret, block.hServerMacSecret,
                                     block.hClientKey, block.hServerKey}) {
    EXPECT_OK(client->C_DestroyObject(session, key));
  }
}

TEST_P(Faults, UnpluggingAndReturningAreSlotEvents) {
  const Client& client = start(
      "faults = [{ call = 'C_GenerateRandom', count = 1, effect = 'unplug', duration = '1s' }]");
  const auto slot_flags = [&] {
    CK_SLOT_INFO info{};
    check(client->C_GetSlotInfo(client.slot(), &info));
    return info.flags & (CKF_TOKEN_PRESENT | CKF_REMOVABLE_DEVICE);
  };
  const auto events = [&] {
    int own = 0;
    for (CK_SLOT_ID slot = 0;
         client->C_WaitForSlotEvent(CKF_DONT_BLOCK, &slot, nullptr) == CKR_OK;) {
      own += slot == client.slot() ? 1 : 0;
    }
    return own;
  };
  EXPECT_EQ(events(), 0);

  EXPECT_RV(draw(client, client.session()), CKR_DEVICE_REMOVED);
  EXPECT_EQ(events(), 1);
  EXPECT_EQ(slot_flags(), CKF_REMOVABLE_DEVICE);
  EXPECT_TRUE(client.slots().empty());
  EXPECT_RV(try_to_open(client), CKR_TOKEN_NOT_PRESENT);

  let_pass(1s);
  EXPECT_EQ(events(), 1);
  EXPECT_EQ(slot_flags(), CKF_TOKEN_PRESENT | CKF_REMOVABLE_DEVICE);
  EXPECT_RV(draw(client, client.session()), CKR_SESSION_HANDLE_INVALID);
  EXPECT_OK(draw(client, client.open_session()));
}

TEST_P(Faults, TheSessionLimitCountsOnlyOpenSessions) {
  const Client& client = start("device.max_sessions = 2");
  CK_TOKEN_INFO token{};
  ASSERT_OK(client->C_GetTokenInfo(client.slot(), &token));
  EXPECT_EQ(token.ulMaxSessionCount, 2);

  const CK_SESSION_HANDLE second = client.open_session();
  EXPECT_RV(try_to_open(client), CKR_SESSION_COUNT);
  ASSERT_OK(client->C_CloseSession(second));
  EXPECT_OK(try_to_open(client));
  ASSERT_OK(client->C_CloseAllSessions(client.slot()));
  EXPECT_OK(try_to_open(client));
  EXPECT_OK(try_to_open(client));
  EXPECT_RV(try_to_open(client), CKR_SESSION_COUNT);
}

TEST_P(Faults, OnlyIdleSessionsTimeOut) {
  const Client& client = start("device.idle_timeout = '30s'\nalgorithms.random.per_op = '1min'");
  const CK_SESSION_HANDLE idle = client.open_session();
  EXPECT_OK(draw(client, client.session()));
  let_pass(29s);
  EXPECT_OK(draw(client, client.session()));
  EXPECT_RV(draw(client, idle), CKR_SESSION_HANDLE_INVALID);

  // With the last session goes the login.
  let_pass(30s);
  CK_SESSION_INFO info{};
  ASSERT_OK(client->C_GetSessionInfo(client.open_session(), &info));
  EXPECT_EQ(info.state, CKS_RW_PUBLIC_SESSION);
  EXPECT_RV(draw(client, client.session()), CKR_SESSION_HANDLE_INVALID);
}

TEST_P(Faults, ASessionIsNotIdleDuringAStallOrASplitCall) {
  const Client& client = start(R"(driver.max_request = "1B"
    device = { setup = "1s", idle_timeout = "500ms" }
    faults = [{ call = "C_Digest", effect = "stall", duration = "2s" }])");
  EXPECT_NEAR(micros([&] { client.digest(digest, bytes_of("abc")); }), 5e6, kExact);
  EXPECT_OK(draw(client, client.session()));
}

TEST_P(Faults, ListedManagementCallsAreRequests) {
  const Client& client = start(
      "bus.round_trip = '1ms'\ncalls.C_FindObjects = '2ms'\n[[faults]]\ncall = 'C_Find*'\nafter = "
      "99");
  EXPECT_NEAR(micros([&] { EXPECT_TRUE(client.find({}).empty()); }), 3000, kExact);
}

ON_BOTH_BACK_ENDS(Faults);

}  // namespace
}  // namespace p11emu::test
