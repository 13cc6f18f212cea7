#include <algorithm>
#include <bit>

#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

Attributes sized(CK_ULONG size) { return with(readable(), {{CKA_VALUE_LEN, size}}); }

How hkdf(CK_MECHANISM_TYPE type, bool extract, bool expand, const Bytes& salt, const Bytes& info) {
  return {type, CK_HKDF_PARAMS{extract, expand, CKM_SHA256,
                               salt.empty() ? CKF_HKDF_SALT_NULL : CKF_HKDF_SALT_DATA, kept(salt),
                               salt.size(), CK_INVALID_HANDLE, kept(info), info.size()}};
}

using SecretKeys = MechanismTest;

TEST_F(SecretKeys, AreGeneratedAtTheLengthsOfTheirType) {
  const Bytes first = value_of(try_generate(CKM_AES_KEY_GEN, sized(24)).handle);
  EXPECT_EQ(first.size(), 24U);
  EXPECT_NE(first, value_of(try_generate(CKM_AES_KEY_GEN, sized(24)).handle));
  const Bytes des = value_of(try_generate(CKM_DES3_KEY_GEN, readable()).handle);
  EXPECT_EQ(
      std::ranges::count_if(des, [](std::uint8_t byte) { return std::popcount(byte) % 2 == 1; }),
      24);

  EXPECT_RV(try_generate(CKM_AES_KEY_GEN, {}).result, CKR_TEMPLATE_INCOMPLETE);
  EXPECT_RV(try_generate(CKM_AES_KEY_GEN, with(sized(16), {{CKA_KEY_TYPE, CKK_DES2}})).result,
            CKR_TEMPLATE_INCONSISTENT);
  EXPECT_RV(try_generate({CKM_AES_KEY_GEN, Bytes(1)}, sized(16)).result,
            CKR_MECHANISM_PARAM_INVALID);
  for (const CK_ULONG size : {0UL, 17UL, 40UL, ~0UL}) {
    EXPECT_RV(try_generate(CKM_AES_KEY_GEN, sized(size)).result, CKR_ATTRIBUTE_VALUE_INVALID);
  }
}

TEST_F(SecretKeys, AreCheckedAndCompletedOnImport) {
  // The first bytes of AES of zeros under a key of zeros, and of SHA-1 of "abc".
  EXPECT_EQ(client.attribute(key(CKK_AES, Bytes(16)), CKA_CHECK_VALUE), from_hex("66e94b"));
  const auto generic = key(CKK_GENERIC_SECRET, bytes_of("abc"));
  EXPECT_EQ(client.attribute(generic, CKA_CHECK_VALUE), from_hex("a9993e"));
  EXPECT_EQ(client.attribute(generic, CKA_VALUE_LEN), structure_bytes(CK_ULONG{3}));
  EXPECT_EQ(
      client.attribute(key(CKK_AES, Bytes(16), {{CKA_CHECK_VALUE, Bytes()}}), CKA_CHECK_VALUE),
      Bytes());

  const auto importing = [&](const Attributes& changes) {
    return try_create(
               with({{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE, Bytes(16)}},
                    changes))
        .result;
  };
  EXPECT_RV(importing({{CKA_VALUE, Bytes(15)}}), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_RV(importing({{CKA_KEY_TYPE, CKK_DES3}}), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_RV(importing({{CKA_CHECK_VALUE, Bytes(3)}}), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_RV(importing({{CKA_VALUE_LEN, CK_ULONG{32}}}), CKR_TEMPLATE_INCONSISTENT);
}

TEST_F(SecretKeys, HkdfMatchesPublishedVectors) {
  // RFC 5869, cases 1 and 3.
  const Bytes input(22, 0x0b);
  const Bytes salt = from_hex("000102030405060708090a0b0c");
  const Bytes info = from_hex("f0f1f2f3f4f5f6f7f8f9");
  const Bytes extracted =
      from_hex("077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5");
  const Bytes expanded = from_hex(
      "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865");
  const auto base = key(CKK_HKDF, input);
  EXPECT_EQ(derived_value(hkdf(CKM_HKDF_DERIVE, true, true, salt, info), base, sized(42)),
            expanded);
  EXPECT_EQ(derived_value(hkdf(CKM_HKDF_DERIVE, true, false, salt, {}), base), extracted);
  EXPECT_EQ(derived_value(hkdf(CKM_HKDF_DERIVE, false, true, {}, info), key(CKK_HKDF, extracted),
                          sized(42)),
            expanded);
  EXPECT_EQ(derived_value(hkdf(CKM_HKDF_DERIVE, true, true, {}, {}), base, sized(16)),
            from_hex("8da4e775a563c18f715f802a063c5a31"));

  // The forms that NSS uses: data as the input, a key as the salt, and data as the output.
  const auto data = client.create({{CKA_CLASS, CKO_DATA}, {CKA_VALUE, input}});
  const CK_HKDF_PARAMS keyed{CK_TRUE, CK_FALSE, CKM_SHA256,         CKF_HKDF_SALT_KEY,
                             nullptr, 0,        key(CKK_HKDF, salt)};
  EXPECT_EQ(derived_value({CKM_HKDF_DERIVE, keyed}, data), extracted);
  const Created output =
      try_derive(hkdf(CKM_HKDF_DATA, true, true, salt, info), base,
                 with(sized(12), {{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_HKDF}}));
  EXPECT_EQ(client.attribute(output.handle, CKA_CLASS), structure_bytes(CKO_DATA));
  EXPECT_EQ(value_of(output.handle), slice(expanded, 0, 12));

  EXPECT_RV(try_derive(hkdf(CKM_HKDF_DERIVE, false, false, {}, {}), base).result,
            CKR_MECHANISM_PARAM_INVALID);
  EXPECT_RV(try_derive(hkdf(CKM_HKDF_DERIVE, true, true, {}, {}), base, sized(255 * 32 + 1)).result,
            CKR_KEY_SIZE_RANGE);
}

TEST_F(SecretKeys, Pbkdf2MatchesAPublishedVector) {
  // RFC 6070.
  CK_PKCS5_PBKD2_PARAMS2 settings{CKZ_SALT_SPECIFIED,
                                  pointer("salt"),
                                  4,
                                  4096,
                                  CKP_PKCS5_PBKD2_HMAC_SHA1,
                                  nullptr,
                                  0,
                                  pointer("password"),
                                  8};
  EXPECT_EQ(value_of(try_generate({CKM_PKCS5_PBKD2, settings}, sized(20)).handle),
            from_hex("4b007901b765489abead49d926f721d065a429c1"));
  settings.iterations = 0;
  EXPECT_RV(try_generate({CKM_PKCS5_PBKD2, settings}, sized(20)).result,
            CKR_MECHANISM_PARAM_INVALID);
}

TEST_F(SecretKeys, Pbkdf2TakesTheOlderStructureThatPointsToTheLength) {
  CK_ULONG length = 8;
  CK_PKCS5_PBKD2_PARAMS settings{
      CKZ_SALT_SPECIFIED,  pointer("salt"), 4, 2, CKP_PKCS5_PBKD2_HMAC_SHA1, nullptr, 0,
      pointer("password"), &length};
  // RFC 6070.
  EXPECT_EQ(value_of(try_generate({CKM_PKCS5_PBKD2, settings}, sized(20)).handle),
            from_hex("ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957"));
  length = 65537;
  EXPECT_RV(try_generate({CKM_PKCS5_PBKD2, settings}, sized(20)).result,
            CKR_MECHANISM_PARAM_INVALID);
  for (const CK_ULONG neither_length_nor_address : {65537UL, ~0UL}) {
    settings.ulPasswordLen = std::bit_cast<CK_ULONG_PTR>(neither_length_nor_address);
    EXPECT_RV(try_generate({CKM_PKCS5_PBKD2, settings}, sized(20)).result,
              CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(SecretKeys, AreDerivedByEncryptingData) {
  const auto aes = aes_key();
  const Bytes data = seeded_bytes(48, 2);
  const How ecb(CKM_AES_ECB_ENCRYPT_DATA, CK_KEY_DERIVATION_STRING_DATA{kept(data), 48});
  const Bytes encrypted = reference::encrypt("AES-128-ECB", value_of(aes), {}, data);
  EXPECT_EQ(derived_value(ecb, aes), encrypted);
  EXPECT_EQ(derived_value(ecb, aes, with(sized(24), {{CKA_KEY_TYPE, CKK_AES}})),
            slice(encrypted, 0, 24));
  EXPECT_RV(try_derive(ecb, aes, {{CKA_KEY_TYPE, CKK_AES}}).result, CKR_TEMPLATE_INCOMPLETE);
  EXPECT_RV(
      try_derive({CKM_AES_ECB_ENCRYPT_DATA, CK_KEY_DERIVATION_STRING_DATA{kept(data), 47}}, aes)
          .result,
      CKR_MECHANISM_PARAM_INVALID);

  const auto des = key(CKK_DES3, seeded_bytes(24));
  const How cbc(CKM_DES3_CBC_ENCRYPT_DATA,
                CK_DES_CBC_ENCRYPT_DATA_PARAMS{{1, 1, 1, 1, 1, 1, 1, 1}, kept(data), 48});
  EXPECT_EQ(derived_value(cbc, des),
            reference::encrypt("DES-EDE3-CBC", value_of(des), Bytes(8, 1), data));
}

}  // namespace
}  // namespace p11emu::test
