#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

using FiniteFields = MechanismTest;

TEST_F(FiniteFields, LibcryptoAcceptsDsaSignatures) {
  const std::vector<std::pair<const char*, CK_MECHANISM_TYPE>> hashes{
      {"SHA1", CKM_DSA_SHA1},         {"SHA224", CKM_DSA_SHA224},
      {"SHA256", CKM_DSA_SHA256},     {"SHA384", CKM_DSA_SHA384},
      {"SHA512", CKM_DSA_SHA512},     {"SHA3-224", CKM_DSA_SHA3_224},
      {"SHA3-256", CKM_DSA_SHA3_256}, {"SHA3-384", CKM_DSA_SHA3_384},
      {"SHA3-512", CKM_DSA_SHA3_512}};
  const Bytes data = seeded_bytes(200);
  for (const auto& [bits, signature_size] : {std::pair{512U, 40U}, {1024U, 40U}, {2048U, 56U}}) {
    const KeyPair pair = dsa_pair(bits);
    const auto peer = reference::public_key(client, pair.private_key);
    for (const auto& [name, type] : hashes) {
      const Bytes signature = sign_in_parts(type, pair.private_key, data);
      EXPECT_EQ(signature.size(), signature_size);
      EXPECT_TRUE(reference::verifies(peer, name, data, reference::der_signature(signature)))
          << name;
      EXPECT_OK(
          client.verify(How(CKM_DSA), pair.public_key, reference::digest(name, data), signature));
    }
  }
}

TEST_F(FiniteFields, DhEqualsSoftHsms) {
  const Client softhsm(softhsm_path());
  const KeyPair ours = dh_pair();
  const KeyPair other = dh_pair({{CKA_VALUE_BITS, CK_ULONG{256}}});
  EXPECT_EQ(value_of(other.private_key).size(), 32U);
  const auto theirs = copy_key(client, other.private_key, softhsm, {CKA_PRIME, CKA_BASE, CKA_VALUE},
                               {{CKA_DERIVE, true}});
  const Attributes wanted =
      with(readable(),
           {{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE_LEN, CK_ULONG{32}}});
  auto raw = as_template(wanted);
  CK_OBJECT_HANDLE secret = CK_INVALID_HANDLE;
  ASSERT_OK(softhsm->C_DeriveKey(softhsm.session(),
                                 How(CKM_DH_PKCS_DERIVE, value_of(ours.public_key)).get(), theirs,
                                 raw.data(), raw.size(), &secret));
  EXPECT_EQ(
      derived_value({CKM_DH_PKCS_DERIVE, value_of(other.public_key)}, ours.private_key, wanted),
      softhsm.attribute(secret, CKA_VALUE));
}

TEST_F(FiniteFields, DhKeepsLeadingZerosExceptForTls) {
  const Bytes prime = client.attribute(dh_pair().public_key, CKA_PRIME);
  const auto cubing = client.create({{CKA_CLASS, CKO_PRIVATE_KEY},
                                     {CKA_KEY_TYPE, CKK_DH},
                                     {CKA_PRIME, prime},
                                     {CKA_BASE, Bytes{2}},
                                     {CKA_VALUE, Bytes{3}},
                                     {CKA_DERIVE, true}});
  const How five(CKM_DH_PKCS_DERIVE, Bytes{5});
  EXPECT_EQ(derived_value(five, cubing), Bytes(127) + Bytes{125});
  EXPECT_EQ(derived_value(five, cubing, {{CKA_VALUE_LEN, CK_ULONG{2}}}), (Bytes{0, 125}));
  EXPECT_RV(try_derive(five, cubing, {{CKA_VALUE_LEN, CK_ULONG{0}}}).result, CKR_KEY_SIZE_RANGE);

  // RFC 5246, section 8.1.2. Other premaster secrets, such as ECDH's, keep their zeros.
  const Bytes hash = seeded_bytes(32);
  const How master(CKM_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE_DH,
                   CK_NSS_TLS_EXTENDED_MASTER_KEY_DERIVE_PARAMS{CKM_SHA256, kept(hash), 32});
  const Bytes from_dh =
      derived_value(master, try_derive(five, cubing, {{CKA_DERIVE, true}}).handle);
  EXPECT_EQ(from_dh, derived_value(master, key(CKK_GENERIC_SECRET, Bytes{125})));
  EXPECT_NE(from_dh, derived_value(master, key(CKK_GENERIC_SECRET, Bytes(127) + Bytes{125})));

  for (const Bytes& bad : {Bytes(), Bytes{1}, flipped(prime, 127), prime, Bytes(4000, 1)}) {
    EXPECT_RV(try_derive({CKM_DH_PKCS_DERIVE, bad}, cubing).result, CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(FiniteFields, BadDomainsAreRefused) {
  const Bytes prime = client.attribute(dh_pair().public_key, CKA_PRIME);
  EXPECT_RV(try_generate_pair(CKM_DH_PKCS_KEY_PAIR_GEN, {{CKA_PRIME, prime}}),
            CKR_TEMPLATE_INCOMPLETE);
  EXPECT_RV(try_generate_pair(CKM_DH_PKCS_KEY_PAIR_GEN, {{CKA_PRIME, prime}, {CKA_BASE, Bytes{1}}}),
            CKR_DOMAIN_PARAMS_INVALID);
  EXPECT_RV(
      try_generate_pair(CKM_DH_PKCS_KEY_PAIR_GEN, {{CKA_PRIME, Bytes{23}}, {CKA_BASE, Bytes{5}}}),
      CKR_DOMAIN_PARAMS_INVALID);
  EXPECT_RV(try_generate_pair(CKM_DSA_KEY_PAIR_GEN,
                              {{CKA_PRIME, prime}, {CKA_SUBPRIME, Bytes{1}}, {CKA_BASE, Bytes{2}}}),
            CKR_DOMAIN_PARAMS_INVALID);
  EXPECT_RV(try_generate(CKM_DSA_PARAMETER_GEN, {{CKA_PRIME_BITS, CK_ULONG{1000}}}).result,
            CKR_ATTRIBUTE_VALUE_INVALID);
}

}  // namespace
}  // namespace p11emu::test
