#include <map>

#include "tests/provider/stack/reference.h"
#include "tests/provider/stack/virtual_device.h"

namespace p11emu::test {
namespace {

constexpr std::string_view kSlowSetup = "device.setup = '100us'";

class Coalescing : public VirtualDevice {
 protected:
  static void begin_digest(const Client& client) {
    CK_MECHANISM how = mechanism(CKM_SHA256);
    check(client->C_DigestInit(client.session(), &how));
  }

  static void feed(const Client& client, CK_C_DigestUpdate update,
                   const std::vector<ByteView>& parts) {
    for (const ByteView part : parts) {
      check(update(client.session(), pointer(part), part.size()));
    }
  }

  static Bytes digest_bytewise(const Client& client, ByteView data) {
    begin_digest(client);
    for (const std::uint8_t& byte : data) {
      feed(client, client->C_DigestUpdate, {{&byte, 1}});
    }
    return client.call(client->C_DigestFinal);
  }

  const Bytes message = seeded_bytes(600);
};

TEST_P(Coalescing, TurnsSixHundredUpdatesIntoFewRequests) {
  const std::map<std::string, double> requests_by_buffer = {
      {"off", 601}, {"4KiB", 1}, {"256B", 4}, {"600B", 2}};
  for (const auto& [buffer, count] : requests_by_buffer) {
    const Client& client = start("driver.call = '1us'\ndevice.setup = '100us'", buffer);
    // Init, the updates, a size query and Final all pay for their call.
    EXPECT_NEAR(micros([&] { EXPECT_EQ(digest_bytewise(client, message), sha256(message)); }),
                603 + count * 100, kExact)
        << buffer;
  }
}

TEST_P(Coalescing, KeepsDigestsMacsAndSignatures) {
  std::mt19937 random(1);
  for (const char* buffer : {"1B", "64B", "1000B"}) {
    const Client& client = start("", buffer);
    const CK_SESSION_HANDLE session = client.session();
    const Bytes secret = seeded_bytes(32);
    const auto mac_key = client.secret_key(CKK_GENERIC_SECRET, secret);
    const KeyPair rsa =
        client.generate_pair(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN),
                             {{CKA_MODULUS_BITS, 1024UL}, {CKA_VERIFY, true}}, {{CKA_SIGN, true}});
    CK_MECHANISM hmac = mechanism(CKM_SHA256_HMAC);
    CK_MECHANISM pkcs1 = mechanism(CKM_SHA256_RSA_PKCS);

    for (std::uint32_t round = 0; round < 20; ++round) {
      const Bytes data = seeded_bytes(round == 0 ? 0 : random() % 1500, round);
      const auto parts = random_parts(data, 1 + random() % 200, random);
      begin_digest(client);
      feed(client, client->C_DigestUpdate, parts);
      EXPECT_EQ(client.call(client->C_DigestFinal), sha256(data));

      ASSERT_OK(client->C_SignInit(session, &hmac, mac_key));
      feed(client, client->C_SignUpdate, parts);
      EXPECT_EQ(client.call(client->C_SignFinal), hmac_sha256(secret, data));

      ASSERT_OK(client->C_SignInit(session, &pkcs1, rsa.private_key));
      feed(client, client->C_SignUpdate, parts);
      Bytes signature = client.call(client->C_SignFinal);
      EXPECT_EQ(signature, client.sign(pkcs1, rsa.private_key, data));

      signature.back() ^= static_cast<std::uint8_t>(round % 2);
      ASSERT_OK(client->C_VerifyInit(session, &pkcs1, rsa.public_key));
      feed(client, client->C_VerifyUpdate, parts);
      EXPECT_RV(client->C_VerifyFinal(session, signature.data(), signature.size()),
                round % 2 == 0 ? CKR_OK : CKR_SIGNATURE_INVALID);
    }
  }
}

TEST_P(Coalescing, LetsShortOperationsRunOnASingleStepDevice) {
  const Client& client = start("device.multipart = false", "1KiB");
  EXPECT_EQ(digest_bytewise(client, message), sha256(message));

  begin_digest(client);
  feed(client, client->C_DigestUpdate, {message});
  EXPECT_RV(client->C_DigestUpdate(client.session(), pointer(message), message.size()),
            CKR_FUNCTION_NOT_SUPPORTED);
  EXPECT_EQ(digest_bytewise(client, message), sha256(message));
}

TEST_P(Coalescing, FlushesBeforeDigestKeyAndDualCalls) {
  const Client& client = start(kSlowSetup, "4KiB");
  const Bytes secret = seeded_bytes(16, 2);
  const auto key = client.create({{CKA_CLASS, CKO_SECRET_KEY},
                                  {CKA_KEY_TYPE, CKK_AES},
                                  {CKA_VALUE, secret},
                                  {CKA_EXTRACTABLE, true},
                                  {CKA_SENSITIVE, false},
                                  {CKA_ENCRYPT, true}});
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  begin_digest(client);
  ASSERT_OK(client->C_EncryptInit(client.session(), &ecb, key));
  feed(client, client->C_DigestUpdate, {bytes_of("a")});
  ASSERT_OK(client->C_DigestKey(client.session(), key));
  feed(client, client->C_DigestUpdate, {bytes_of("b")});
  client.call(client->C_DigestEncryptUpdate, bytes_of("0123456789abcdef"));
  feed(client, client->C_DigestUpdate, {bytes_of("c")});

  Bytes all = bytes_of("ab0123456789abcdefc");
  all.insert(all.begin() + 1, secret.begin(), secret.end());
  EXPECT_EQ(client.call(client->C_DigestFinal), sha256(all));
}

TEST_P(Coalescing, ShortBuffersAndSizeQueriesLoseNothingAndCostNothing) {
  for (const char* buffer : {"500B", "4KiB"}) {
    const Client& client = start(kSlowSetup, buffer);
    begin_digest(client);
    feed(client, client->C_DigestUpdate,
         {ByteView(message).first(400), ByteView(message).last(200)});
    Bytes digest(32);
    CK_ULONG size = 0;
    EXPECT_EQ(requests([&] { EXPECT_OK(client->C_DigestFinal(client.session(), nullptr, &size)); }),
              0);
    size = 1;
    EXPECT_RV(client->C_DigestFinal(client.session(), digest.data(), &size), CKR_BUFFER_TOO_SMALL);
    EXPECT_OK(client->C_DigestFinal(client.session(), digest.data(), &size));
    EXPECT_EQ(digest, sha256(message));
  }
}

TEST_P(Coalescing, HeldUpdatesStillNeedALiveOperationAndSession) {
  const Client& client = start(kSlowSetup, "4KiB");
  const auto update = [&] { return client->C_DigestUpdate(client.session(), pointer("x"), 1); };
  EXPECT_RV(update(), CKR_OPERATION_NOT_INITIALIZED);

  begin_digest(client);
  EXPECT_OK(update());
  EXPECT_RV(client->C_DigestUpdate(client.session(), nullptr, 1), CKR_ARGUMENTS_BAD);
  EXPECT_RV(update(), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(digest_bytewise(client, message), sha256(message));

  begin_digest(client);
  EXPECT_OK(update());
  EXPECT_OK(client->C_CloseAllSessions(client.slot()));
  EXPECT_RV(update(), CKR_SESSION_HANDLE_INVALID);
}

// Whatever a back end makes of this mistake, coalescing must not change it.
TEST_P(Coalescing, ASinglePartCallAfterAnUpdateFaresAsWithout) {
  const auto outcome = [&](const char* buffer) {
    const Client& client = start("", buffer);
    begin_digest(client);
    feed(client, client->C_DigestUpdate, {message});
    Bytes digest(32);
    CK_ULONG size = digest.size();
    const CK_RV result = client->C_Digest(client.session(), pointer("x"), 1, digest.data(), &size);
    return std::pair(result, digest);
  };
  EXPECT_EQ(outcome("4KiB"), outcome("off"));
}

ON_BOTH_BACK_ENDS(Coalescing);

}  // namespace
}  // namespace p11emu::test
