#include <array>

#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

struct HashCase {
  const char* name;
  CK_MECHANISM_TYPE digest;
  CK_MECHANISM_TYPE hmac;
  bool in_softhsm;
};

constexpr auto kHashes = std::to_array<HashCase>({
    {"MD5", CKM_MD5, CKM_MD5_HMAC, true},
    {"SHA1", CKM_SHA_1, CKM_SHA_1_HMAC, true},
    {"SHA224", CKM_SHA224, CKM_SHA224_HMAC, true},
    {"SHA256", CKM_SHA256, CKM_SHA256_HMAC, true},
    {"SHA384", CKM_SHA384, CKM_SHA384_HMAC, true},
    {"SHA512", CKM_SHA512, CKM_SHA512_HMAC, true},
    {"SHA512-224", CKM_SHA512_224, CKM_SHA512_224_HMAC},
    {"SHA512-256", CKM_SHA512_256, CKM_SHA512_256_HMAC},
    {"SHA3-224", CKM_SHA3_224, CKM_SHA3_224_HMAC},
    {"SHA3-256", CKM_SHA3_256, CKM_SHA3_256_HMAC},
    {"SHA3-384", CKM_SHA3_384, CKM_SHA3_384_HMAC},
    {"SHA3-512", CKM_SHA3_512, CKM_SHA3_512_HMAC},
});

using Hashes = MechanismTest;

TEST_F(Hashes, DigestsMatchPublishedVectors) {
  const Bytes abc = bytes_of("abc");
  // RFC 1321, FIPS 180 and FIPS 202.
  EXPECT_EQ(client.digest(How(CKM_MD5), abc), from_hex("900150983cd24fb0d6963f7d28e17f72"));
  EXPECT_EQ(client.digest(How(CKM_SHA_1), abc),
            from_hex("a9993e364706816aba3e25717850c26c9cd0d89d"));
  EXPECT_EQ(client.digest(How(CKM_SHA256), abc),
            from_hex("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
  EXPECT_EQ(client.digest(How(CKM_SHA3_256), abc),
            from_hex("3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532"));
}

TEST_F(Hashes, MacsMatchPublishedVectors) {
  // RFC 4231, case 2.
  EXPECT_EQ(client.sign(How(CKM_SHA256_HMAC), key(CKK_SHA256_HMAC, bytes_of("Jefe")),
                        bytes_of("what do ya want for nothing?")),
            from_hex("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"));
  // RFC 4493, examples 1 and 2.
  const auto aes = key(CKK_AES, from_hex("2b7e151628aed2a6abf7158809cf4f3c"));
  EXPECT_EQ(client.sign(How(CKM_AES_CMAC), aes, {}), from_hex("bb1d6929e95937287fa37d129b756746"));
  EXPECT_EQ(client.sign(How(CKM_AES_CMAC), aes, from_hex("6bc1bee22e409f96e93d7e117393172a")),
            from_hex("070a16b46b4d4144f79bdd9dd04a287c"));
}

TEST_F(Hashes, DigestsAndHmacsEqualOtherImplementations) {
  const Client softhsm(softhsm_path());
  for (const HashCase& hash : kHashes) {
    SCOPED_TRACE(hash.name);
    const Bytes secret = some(64 + random() % 200);
    const auto hmac_key = key(CKK_GENERIC_SECRET, secret);
    for (int round = 0; round < 10; ++round) {
      const Bytes data = some(round == 0 ? 0 : random() % 1000);
      const Bytes digest = reference::digest(hash.name, data);
      EXPECT_EQ(client.digest(How(hash.digest), data), digest);
      ASSERT_OK(digest_init(hash.digest));
      for (const Bytes& part : random_parts(data, random)) {
        ASSERT_OK(update(client->C_DigestUpdate, part));
      }
      EXPECT_EQ(client.call(client->C_DigestFinal), digest);

      const Bytes mac = reference::mac("HMAC", hash.name, secret, data);
      EXPECT_EQ(client.sign(How(hash.hmac), hmac_key, data), mac);
      EXPECT_EQ(sign_in_parts(hash.hmac, hmac_key, data), mac);
      EXPECT_OK(verify_in_parts(hash.hmac, hmac_key, data, mac));
      if (hash.in_softhsm) {
        EXPECT_EQ(softhsm.digest(How(hash.digest), data), digest);
        EXPECT_EQ(
            softhsm.sign(How(hash.hmac), softhsm.secret_key(CKK_GENERIC_SECRET, secret), data),
            mac);
      }
    }
  }
}

TEST_F(Hashes, CmacEqualsLibcryptos) {
  const Bytes data = seeded_bytes(333);
  const Bytes value = seeded_bytes(24, 2);
  EXPECT_EQ(sign_in_parts(CKM_AES_CMAC, key(CKK_AES, value), data),
            reference::mac("CMAC", "AES-192-CBC", value, data));
  EXPECT_EQ(sign_in_parts(kDes3Cmac, key(CKK_DES3, value), data),
            reference::mac("CMAC", "DES-EDE3-CBC", value, data));
  EXPECT_EQ(sign_in_parts(kDes3Cmac, key(CKK_DES2, slice(value, 0, 16)), data),
            reference::mac("CMAC", "DES-EDE-CBC", slice(value, 0, 16), data));
}

TEST_F(Hashes, GeneralLengthMacsAreCutToSize) {
  const auto secret = key(CKK_GENERIC_SECRET, seeded_bytes(32));
  const Bytes data = bytes_of("data");
  const Bytes full = client.sign(How(CKM_SHA256_HMAC), secret, data);
  const How ten(CKM_SHA256_HMAC_GENERAL, CK_ULONG{10});
  EXPECT_EQ(client.sign(ten, secret, data), slice(full, 0, 10));
  EXPECT_RV(client.verify(ten, secret, data, full), CKR_SIGNATURE_LEN_RANGE);
  EXPECT_RV(client.verify(ten, secret, data, flipped(slice(full, 0, 10), 9)),
            CKR_SIGNATURE_INVALID);
  for (const How& how :
       {How(CKM_SHA256_HMAC_GENERAL), How(CKM_SHA256_HMAC_GENERAL, CK_ULONG{0}),
        How(CKM_SHA256_HMAC_GENERAL, CK_ULONG{33}), How(CKM_SHA256_HMAC, CK_ULONG{10})}) {
    EXPECT_RV(init(client->C_SignInit, how, secret), CKR_MECHANISM_PARAM_INVALID);
  }
  EXPECT_EQ(client.sign(How(CKM_SHA256_HMAC, CK_ULONG{32}), secret, data), full);
}

TEST_F(Hashes, DigestKeyHashesTheValueAmongTheData) {
  const Bytes value = seeded_bytes(16);
  ASSERT_OK(digest_init());
  ASSERT_OK(update(client->C_DigestUpdate, bytes_of("before")));
  ASSERT_OK(client->C_DigestKey(session, key(CKK_AES, value)));
  ASSERT_OK(update(client->C_DigestUpdate, bytes_of("after")));
  EXPECT_EQ(client.call(client->C_DigestFinal),
            reference::digest("SHA256", bytes_of("before") + value + bytes_of("after")));
}

TEST_F(Hashes, DigestKeyTakesOnlySecretKeys) {
  EXPECT_RV(client->C_DigestKey(session, aes_key()), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(digest_init());
  EXPECT_RV(client->C_DigestKey(session, curve_pair(CKM_EC_KEY_PAIR_GEN, kP256).private_key),
            CKR_KEY_INDIGESTIBLE);
  ASSERT_OK(digest_init());
  EXPECT_RV(client->C_DigestKey(session, 987654), CKR_KEY_HANDLE_INVALID);
}

TEST_F(Hashes, RandomBytesDifferAfterTheSameSeed) {
  const auto draw = [&] {
    Bytes bytes(32);
    check(update(client->C_SeedRandom, bytes_of("seed")));
    check(client->C_GenerateRandom(session, bytes.data(), bytes.size()));
    return bytes;
  };
  const Bytes first = draw();
  EXPECT_NE(first, draw());
  EXPECT_OK(client->C_GenerateRandom(session, nullptr, 0));
}

}  // namespace
}  // namespace p11emu::test
