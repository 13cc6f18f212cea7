// The dual-function calls under the device. Over SoftHSM2 they run on a second session.
#include <fmt/core.h>

#include <map>

#include "tests/provider/stack/reference.h"
#include "tests/provider/stack/virtual_device.h"

namespace p11emu::test {
namespace {

class Dual : public VirtualDevice {
 protected:
  Client& start_with_keys(std::string_view profile) {
    Client& client = start(profile);
    cipher_key = client.secret_key(CKK_AES, cipher_secret);
    mac_key = client.secret_key(CKK_GENERIC_SECRET, mac_secret);
    session = client.session();
    return client;
  }

  void begin_digest_and_encrypt(const Client& client) {
    check(client->C_DigestInit(session, &digest));
    check(client->C_EncryptInit(session, &cbc, cipher_key));
  }

  Bytes in_parts(const Client& client, CK_C_DigestEncryptUpdate function, ByteView data) {
    Bytes all;
    for (const ByteView part : random_parts(data, 50, random)) {
      const Bytes out = client.call(function, part);
      all.insert(all.end(), out.begin(), out.end());
    }
    return all;
  }

  std::mt19937 random{1};
  const Bytes iv = Bytes(16);
  const Bytes cipher_secret = seeded_bytes(16, 1);
  const Bytes mac_secret = seeded_bytes(32, 2);
  Bytes plaintext = seeded_bytes(800, 3);
  const Bytes ciphertext = aes_128_cbc(cipher_secret, plaintext);
  CK_MECHANISM cbc = mechanism(CKM_AES_CBC, iv);
  CK_MECHANISM digest = mechanism(CKM_SHA256);
  CK_MECHANISM hmac = mechanism(CKM_SHA256_HMAC);
  CK_OBJECT_HANDLE cipher_key = 0;
  CK_OBJECT_HANDLE mac_key = 0;
  CK_SESSION_HANDLE session = 0;
};

TEST_P(Dual, AllFourCallsEqualLibcrypto) {
  const Client& client = start_with_keys("");
  CK_TOKEN_INFO token{};
  ASSERT_OK(client->C_GetTokenInfo(client.slot(), &token));
  EXPECT_NE(token.flags & CKF_DUAL_CRYPTO_OPERATIONS, 0);

  begin_digest_and_encrypt(client);
  EXPECT_EQ(in_parts(client, client->C_DigestEncryptUpdate, plaintext), ciphertext);
  EXPECT_EQ(client.call(client->C_DigestFinal), sha256(plaintext));
  EXPECT_EQ(client.call(client->C_EncryptFinal), Bytes());

  ASSERT_OK(client->C_DecryptInit(session, &cbc, cipher_key));
  ASSERT_OK(client->C_DigestInit(session, &digest));
  EXPECT_EQ(in_parts(client, client->C_DecryptDigestUpdate, ciphertext), plaintext);
  EXPECT_EQ(client.call(client->C_DigestFinal), sha256(plaintext));
  EXPECT_EQ(client.call(client->C_DecryptFinal), Bytes());

  ASSERT_OK(client->C_EncryptInit(session, &cbc, cipher_key));
  ASSERT_OK(client->C_SignInit(session, &hmac, mac_key));
  EXPECT_EQ(in_parts(client, client->C_SignEncryptUpdate, plaintext), ciphertext);
  EXPECT_EQ(client.call(client->C_EncryptFinal), Bytes());
  Bytes mac = client.call(client->C_SignFinal);
  EXPECT_EQ(mac, hmac_sha256(mac_secret, plaintext));

  ASSERT_OK(client->C_VerifyInit(session, &hmac, mac_key));
  ASSERT_OK(client->C_DecryptInit(session, &cbc, cipher_key));
  EXPECT_EQ(in_parts(client, client->C_DecryptVerifyUpdate, ciphertext), plaintext);
  EXPECT_OK(client->C_VerifyFinal(session, mac.data(), mac.size()));
}

TEST_P(Dual, InPlaceAndAfterAShortBufferThePlaintextIsHashedOnce) {
  const Client& client = start_with_keys("");
  const Bytes expected = sha256(plaintext);
  begin_digest_and_encrypt(client);
  CK_ULONG size = 16;
  EXPECT_RV(client->C_DigestEncryptUpdate(session, plaintext.data(), 800, plaintext.data(), &size),
            CKR_BUFFER_TOO_SMALL);
  EXPECT_OK(client->C_DigestEncryptUpdate(session, plaintext.data(), 800, plaintext.data(), &size));
  EXPECT_EQ(plaintext, ciphertext);
  EXPECT_EQ(client.call(client->C_DigestFinal), expected);
}

TEST_P(Dual, NeedsBothHalvesAndEachOnlyOnce) {
  const Client& client = start_with_keys("");
  Bytes out(16);
  CK_ULONG size = out.size();
  ASSERT_OK(client->C_EncryptInit(session, &cbc, cipher_key));
  EXPECT_RV(client->C_DigestEncryptUpdate(session, plaintext.data(), 16, out.data(), &size),
            CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(out, Bytes(16));

  ASSERT_OK(client->C_SessionCancel(session, CKF_ENCRYPT));
  begin_digest_and_encrypt(client);
  EXPECT_RV(client->C_DigestInit(session, &digest), CKR_OPERATION_ACTIVE);
  EXPECT_RV(client->C_EncryptInit(session, &cbc, cipher_key), CKR_OPERATION_ACTIVE);
}

TEST_P(Dual, CancellingOneHalfLeavesTheOther) {
  const Client& client = start_with_keys("");
  begin_digest_and_encrypt(client);
  client.call(client->C_DigestEncryptUpdate, ByteView(plaintext).first(400));
  ASSERT_OK(client->C_SessionCancel(session, CKF_DIGEST));
  EXPECT_RV(client->C_DigestUpdate(session, plaintext.data(), 1), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(client.call(client->C_EncryptUpdate, ByteView(plaintext).last(400)),
            Bytes(ciphertext.begin() + 400, ciphertext.end()));
}

TEST_P(Dual, ClosingTheSessionLeavesNoHiddenOneToKeepTheLogin) {
  const Client& client = start_with_keys("");
  begin_digest_and_encrypt(client);
  ASSERT_OK(client->C_CloseSession(session));
  CK_SESSION_INFO info{};
  ASSERT_OK(client->C_GetSessionInfo(client.open_session(), &info));
  EXPECT_EQ(info.state, CKS_RW_PUBLIC_SESSION);
}

TEST_P(Dual, CostsWhatItsModeSays) {
  const std::map<std::string, double> expected = {
      {"two-pass", 20 + 1200}, {"serial", 10 + 1200}, {"parallel", 10 + 800}};
  for (const auto& [mode, time] : expected) {
    const Client& client = start_with_keys(fmt::format(R"(device = {{ setup = "10us", dual = "{}" }}
      algorithms = {{ aes.throughput = "1MB/s", sha256.throughput = "2MB/s" }})",
                                                       mode));
    begin_digest_and_encrypt(client);
    EXPECT_NEAR(micros([&] { client.call(client->C_DigestEncryptUpdate, plaintext); }), time,
                kExact)
        << mode;
  }
}

ON_BOTH_BACK_ENDS(Dual);

}  // namespace
}  // namespace p11emu::test
