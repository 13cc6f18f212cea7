#include "tests/benchmarks/speed/job.h"

namespace p11emu::test {

ModuleUnderTest::ModuleUnderTest(const Library& library, CK_SLOT_ID slot, Storage storage)
    : functions_(library.functions()), slot_(slot) {
  const bool stored = storage == Storage::kToken;
  const Attributes secret = {{CKA_CLASS, CKO_SECRET_KEY},
                             {CKA_KEY_TYPE, CKK_AES},
                             {CKA_VALUE, Bytes(kAesKey.begin(), kAesKey.end())},
                             {CKA_ENCRYPT, true},
                             {CKA_TOKEN, stored},
                             {CKA_PRIVATE, stored}};
  auto raw = as_template(secret);
  check(functions_.C_CreateObject(open_session(), raw.data(), raw.size(), &aes_key_));

  const Attributes signs = {{CKA_SIGN, true}, {CKA_TOKEN, stored}, {CKA_PRIVATE, stored}};
  rsa_key_ = generate_pair(
      CKM_RSA_PKCS_KEY_PAIR_GEN,
      {{CKA_MODULUS_BITS, CK_ULONG{2048}}, {CKA_PUBLIC_EXPONENT, from_hex("010001")}}, signs);
  ec_key_ = generate_pair(CKM_EC_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06082a8648ce3d030107")}},
                          signs);
}

CK_SESSION_HANDLE ModuleUnderTest::open_session() const {
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;
  check(functions_.C_OpenSession(slot_, CKF_SERIAL_SESSION | CKF_RW_SESSION, nullptr, nullptr,
                                 &session));
  return session;
}

CK_OBJECT_HANDLE ModuleUnderTest::generate_pair(CK_MECHANISM_TYPE type, Attributes public_key,
                                                const Attributes& private_key) const {
  public_key.emplace_back(CKA_VERIFY, true);
  CK_MECHANISM how = mechanism(type);
  auto public_raw = as_template(public_key);
  auto private_raw = as_template(private_key);
  KeyPair pair{};
  check(functions_.C_GenerateKeyPair(open_session(), &how, public_raw.data(), public_raw.size(),
                                     private_raw.data(), private_raw.size(), &pair.public_key,
                                     &pair.private_key));
  return pair.private_key;
}

Runner ModuleUnderTest::runner(const Job& job) const {
  const CK_SESSION_HANDLE session = open_session();
  const CK_ULONG bytes = job.bytes;
  const auto init_and_call = [&](auto init, CK_C_Encrypt call, CK_MECHANISM given, auto... key) {
    return repeating([=](Buffers& buffers) {
      CK_MECHANISM how = given;
      CK_ULONG size = buffers.out.size();
      return init(session, &how, key...) == CKR_OK &&
             call(session, buffers.in.data(), bytes, buffers.out.data(), &size) == CKR_OK;
    });
  };
  const CK_FUNCTION_LIST_3_0& c = functions_;
  switch (job.task) {
    case Task::kDigest:
      return init_and_call(c.C_DigestInit, c.C_Digest, mechanism(CKM_SHA256));
    case Task::kEncrypt:
      return init_and_call(c.C_EncryptInit, c.C_Encrypt, mechanism(CKM_AES_CBC, kIv), aes_key_);
    case Task::kRsaSign:
      return init_and_call(c.C_SignInit, c.C_Sign, mechanism(CKM_RSA_PKCS), rsa_key_);
    case Task::kEcdsaSign:
      return init_and_call(c.C_SignInit, c.C_Sign, mechanism(CKM_ECDSA), ec_key_);
    case Task::kDigestUpdate:
      break;
  }
  CK_MECHANISM how = mechanism(CKM_SHA256);
  check(c.C_DigestInit(session, &how));
  return repeating([=, update = c.C_DigestUpdate](Buffers& buffers) {
    return update(session, buffers.in.data(), bytes) == CKR_OK;
  });
}

}  // namespace p11emu::test
