#include "tests/provider/token/mechanisms/fixture.h"

namespace p11emu::test {
namespace {

using Modes = MechanismTest;

TEST_F(Modes, UnauthenticatedOnesMatchPublishedVectors) {
  // NIST SP 800-38A, F.1.1, F.2.1 and F.5.1.
  const auto aes = key(CKK_AES, from_hex("2b7e151628aed2a6abf7158809cf4f3c"));
  const Bytes block = from_hex("6bc1bee22e409f96e93d7e117393172a");
  EXPECT_EQ(client.encrypt(How(CKM_AES_ECB), aes, block),
            from_hex("3ad77bb40d7a3660a89ecaf32466ef97"));
  EXPECT_EQ(
      client.encrypt(How(CKM_AES_CBC, from_hex("000102030405060708090a0b0c0d0e0f")), aes, block),
      from_hex("7649abac8119b246cee98e9b12e9197d"));
  EXPECT_EQ(client.encrypt(ctr(from_hex("f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff")), aes, block),
            from_hex("874d6191b620e3261bef6864990db6ce"));
  // FIPS 81, table B1.
  EXPECT_EQ(client.encrypt(How(CKM_DES_ECB), key(CKK_DES, from_hex("0123456789abcdef")),
                           bytes_of("Now is t")),
            from_hex("3fa40e8a984d4815"));
}

TEST_F(Modes, AuthenticatedOnesMatchPublishedVectors) {
  // McGrew and Viega, case 2.
  EXPECT_EQ(client.encrypt(gcm(Bytes(12)), key(CKK_AES, Bytes(16)), Bytes(16)),
            from_hex("0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"));
  // NIST SP 800-38C, example 1.
  EXPECT_EQ(client.encrypt(ccm(4, from_hex("10111213141516"), from_hex("0001020304050607"), 4),
                           key(CKK_AES, from_hex("404142434445464748494a4b4c4d4e4f")),
                           from_hex("20212223")),
            from_hex("7162015b4dac255d"));
  // RFC 8439, section 2.8.2.
  const Bytes sealed = client.encrypt(
      chacha(from_hex("070000004041424344454647"), from_hex("50515253c0c1c2c3c4c5c6c7")),
      key(CKK_CHACHA20,
          from_hex("808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f")),
      bytes_of("Ladies and Gentlemen of the class of '99: If I could offer you only one tip for "
               "the future, sunscreen would be it."));
  EXPECT_EQ(slice(sealed, 114, 16), from_hex("1ae10b594f09e26a7e902ecbd0600691"));
}

TEST_F(Modes, BlockModesRefuseRaggedInput) {
  const auto aes = aes_key();
  for (const How& how : {How(CKM_AES_ECB), How(CKM_AES_CBC, Bytes(16))}) {
    ASSERT_OK(init(client->C_EncryptInit, how, aes));
    EXPECT_RV(attempt(client->C_Encrypt, Bytes(17)).result, CKR_DATA_LEN_RANGE);
    ASSERT_OK(init(client->C_DecryptInit, how, aes));
    EXPECT_EQ(attempt(client->C_DecryptUpdate, Bytes(17)).size, 16U);
    EXPECT_RV(attempt(client->C_DecryptFinal).result, CKR_ENCRYPTED_DATA_LEN_RANGE);
  }
  for (const std::size_t size : {0, 15, 17}) {
    ASSERT_OK(init(client->C_DecryptInit, {CKM_AES_CBC_PAD, Bytes(16)}, aes));
    EXPECT_RV(attempt(client->C_Decrypt, Bytes(size)).result, CKR_ENCRYPTED_DATA_LEN_RANGE);
  }
}

TEST_F(Modes, BadPaddingIsInvalidData) {
  const auto aes = aes_key();
  for (const Bytes& block :
       {Bytes(16, 0), Bytes(16, 17), Bytes(13, 0) + Bytes{2, 3, 3}, flipped(Bytes(16, 16), 0)}) {
    const Bytes ciphertext = client.encrypt(How(CKM_AES_CBC, Bytes(16)), aes, block);
    ASSERT_OK(init(client->C_DecryptInit, {CKM_AES_CBC_PAD, Bytes(16)}, aes));
    EXPECT_RV(attempt(client->C_Decrypt, ciphertext).result, CKR_ENCRYPTED_DATA_INVALID);
  }
}

TEST_F(Modes, PaddedDecryptionSurvivesAShortFinalBuffer) {
  const auto aes = aes_key();
  const How how(CKM_AES_CBC_PAD, seeded_bytes(16));
  const Bytes data = seeded_bytes(20);
  const Bytes ciphertext = client.encrypt(how, aes, data);
  ASSERT_OK(init(client->C_DecryptInit, how, aes));
  const Bytes head = attempt(client->C_DecryptUpdate, ciphertext).output;
  EXPECT_EQ(attempt(client->C_DecryptFinal, 3).size, 4U);
  EXPECT_EQ(head + attempt(client->C_DecryptFinal, 4).output, data);
}

TEST_F(Modes, CounterMayNotOverflow) {
  const auto aes = aes_key();
  // The standard's example: two bits that start at 1 allow three blocks.
  const How how = ctr(Bytes(15, 0xff) + Bytes{0xfd}, 2);
  ASSERT_OK(init(client->C_EncryptInit, how, aes));
  EXPECT_OK(attempt(client->C_EncryptUpdate, Bytes(48)).result);
  EXPECT_RV(attempt(client->C_EncryptUpdate, Bytes(1)).result, CKR_DATA_LEN_RANGE);
  ASSERT_OK(init(client->C_EncryptInit, ctr(Bytes(16, 0xff), 128), aes));
  EXPECT_RV(attempt(client->C_Encrypt, Bytes(17)).result, CKR_DATA_LEN_RANGE);
}

TEST_F(Modes, BadParametersAreRefused) {
  const auto aes = aes_key();
  const std::vector<How> bad{
      {CKM_AES_ECB, Bytes(16)},
      {CKM_AES_CBC},
      {CKM_AES_CBC, Bytes(15)},
      {CKM_AES_CBC_PAD, Bytes(17)},
      ctr(Bytes(16), 0),
      ctr(Bytes(16), 129),
      {CKM_AES_GCM},
      {CKM_AES_GCM, Bytes(12)},
      gcm({}),
      gcm(Bytes(129)),
      gcm(Bytes(12), {}, 0),
      gcm(Bytes(12), {}, 8),
      gcm(Bytes(12), {}, 100),
      gcm(Bytes(12), {}, 136),
      {CKM_AES_GCM, CK_GCM_PARAMS_V3{nullptr, 12, 96, nullptr, 0, 128}},
      {CKM_AES_GCM, CK_GCM_PARAMS_V3{kept(Bytes(12)), 12, 96, nullptr, 5, 128}},
      ccm(1, Bytes(6), {}, 8),
      ccm(1, Bytes(14), {}, 8),
      ccm(1, Bytes(12), {}, 7),
      ccm(65536, Bytes(13), {}, 8),
      {CKM_AES_KEY_WRAP, Bytes(4)},
      {CKM_AES_KEY_WRAP_KWP, Bytes(8)}};
  for (std::size_t index = 0; index < bad.size(); ++index) {
    EXPECT_RV(init(client->C_EncryptInit, bad[index], aes), CKR_MECHANISM_PARAM_INVALID) << index;
    EXPECT_RV(init(client->C_DecryptInit, bad[index], aes), CKR_MECHANISM_PARAM_INVALID) << index;
  }
}

TEST_F(Modes, BothSpellingsOfAParameterMeanTheSame) {
  const auto aes = aes_key();
  const Bytes iv = seeded_bytes(12);
  const Bytes data = bytes_of("data");
  const Bytes expected = client.encrypt(gcm(iv, data), aes, data);
  EXPECT_EQ(client.encrypt(How(CKM_AES_GCM, CK_NSS_GCM_PARAMS{kept(iv), 12, kept(data), 4, 128}),
                           aes, data),
            expected);
  EXPECT_EQ(client.encrypt(How(CKM_AES_GCM, CK_GCM_PARAMS_V3{kept(iv), 12, 0, kept(data), 4, 128}),
                           aes, data),
            expected);

  const auto wide = key(CKK_CHACHA20, seeded_bytes(32));
  const How in_bits(CKM_CHACHA20_POLY1305, CK_SALSA20_CHACHA20_POLY1305_PARAMS{kept(iv), 96});
  EXPECT_EQ(client.encrypt(in_bits, wide, data), client.encrypt(chacha(iv), wide, data));
}

TEST_F(Modes, AuthenticatedDecryptionHoldsBackThePlaintext) {
  const auto aes = aes_key();
  const Bytes data = seeded_bytes(3000);
  const Bytes sealed = client.encrypt(gcm(Bytes(12)), aes, data);
  ASSERT_OK(init(client->C_DecryptInit, gcm(Bytes(12)), aes));
  const Outcome early = attempt(client->C_DecryptUpdate, sealed, 1024);
  EXPECT_OK(early.result);
  EXPECT_EQ(early.size, 0U);
  EXPECT_RV(attempt(client->C_DecryptFinal, 1024).result, CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(client.call(client->C_DecryptFinal), data);
}

TEST_F(Modes, AlteredMessagesYieldNothing) {
  const Bytes data(20, 0x55);
  const std::vector<std::pair<How, CK_OBJECT_HANDLE>> modes{
      {gcm(Bytes(12)), aes_key()},
      {ccm(20, Bytes(12), {}, 16), aes_key()},
      {chacha(Bytes(12)), key(CKK_CHACHA20, seeded_bytes(32))}};
  for (const auto& [how, secret] : modes) {
    const Bytes sealed = client.encrypt(how, secret, data);
    for (const std::size_t index : {0, 35}) {
      Bytes output(20);
      CK_ULONG size = output.size();
      ASSERT_OK(init(client->C_DecryptInit, how, secret));
      EXPECT_RV(
          client->C_Decrypt(session, pointer(flipped(sealed, index)), 36, output.data(), &size),
          CKR_ENCRYPTED_DATA_INVALID);
      EXPECT_EQ(output, Bytes(20));
    }
    ASSERT_OK(init(client->C_DecryptInit, how, secret));
    EXPECT_RV(attempt(client->C_Decrypt, Bytes(15)).result, CKR_ENCRYPTED_DATA_LEN_RANGE);
    EXPECT_EQ(client.decrypt(how, secret, sealed), data);
  }
}

TEST_F(Modes, CcmChecksTheAnnouncedLengthAndTheTagOfNothing) {
  const auto aes = aes_key();
  ASSERT_OK(init(client->C_EncryptInit, ccm(5, Bytes(12), {}, 8), aes));
  EXPECT_RV(attempt(client->C_Encrypt, Bytes(6)).result, CKR_DATA_LEN_RANGE);
  ASSERT_OK(init(client->C_DecryptInit, ccm(0, Bytes(12), {}, 8), aes));
  EXPECT_RV(attempt(client->C_Decrypt, Bytes(8)).result, CKR_ENCRYPTED_DATA_INVALID);
}

}  // namespace
}  // namespace p11emu::test
