#include <algorithm>
#include <tuple>

#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

class Messages : public MechanismTest {
 protected:
  Outcome whole(CK_C_EncryptMessage function, const Bytes& parameter, const Bytes& input) {
    Outcome outcome{CKR_OK, Bytes(input.size() + 1), 0};
    const auto call = [&](CK_BYTE_PTR output) {
      return function(session, pointer(parameter), parameter.size(), pointer(header), header.size(),
                      pointer(input), input.size(), output, &outcome.size);
    };
    outcome.result = call(nullptr);
    outcome.result = outcome.result == CKR_OK ? call(outcome.output.data()) : outcome.result;
    outcome.output.resize(outcome.size);
    return outcome;
  }

  Bytes in_parts(CK_C_EncryptMessageBegin begin, CK_C_EncryptMessageNext next,
                 const Bytes& parameter, const Bytes& input) {
    check(begin(session, pointer(parameter), parameter.size(), pointer(header), header.size()));
    const std::vector<Bytes> parts = random_parts(input, random);
    Bytes output;
    for (const Bytes& part : parts) {
      Bytes room(input.size());
      CK_ULONG size = room.size();
      check(next(session, pointer(parameter), parameter.size(), pointer(part), part.size(),
                 room.data(), &size, &part == &parts.back() ? CKF_END_OF_MESSAGE : 0));
      output = output + slice(room, 0, size);
    }
    return output;
  }

  Bytes gcm_parameter(CK_GENERATOR_FUNCTION generator = CKG_NO_GENERATE, CK_ULONG fixed_bits = 0) {
    return structure_bytes(
        CK_GCM_MESSAGE_PARAMS{nonce.data(), 12, fixed_bits, generator, tag.data(), 128});
  }

  Bytes next_nonce(CK_GENERATOR_FUNCTION generator, CK_ULONG fixed_bits) {
    std::ranges::fill(nonce, 0xaa);
    check(whole(client->C_EncryptMessage, gcm_parameter(generator, fixed_bits), data).result);
    return nonce;
  }

  Bytes nonce = seeded_bytes(12, 2);
  Bytes tag = Bytes(16);
  const Bytes header = bytes_of("header");
  const Bytes data = seeded_bytes(300, 3);
};

TEST_F(Messages, InitNeedsNoParameterButRefusesAMalformedOne) {
  const auto aes = aes_key();
  for (const auto start : {client->C_MessageEncryptInit, client->C_MessageDecryptInit}) {
    EXPECT_RV(init(start, {CKM_AES_GCM, Bytes{1}}, aes), CKR_MECHANISM_PARAM_INVALID);
    EXPECT_OK(init(start, {CKM_AES_GCM, gcm_parameter()}, aes));
  }
}

TEST_F(Messages, EqualLibcryptosWithTheTagApart) {
  const Bytes value = seeded_bytes(32);
  const std::vector<std::tuple<CK_MECHANISM_TYPE, CK_KEY_TYPE, const char*, Bytes>> modes{
      {CKM_AES_GCM, CKK_AES, "AES-256-GCM", gcm_parameter()},
      {CKM_AES_CCM, CKK_AES, "AES-256-CCM",
       structure_bytes(
           CK_CCM_MESSAGE_PARAMS{300, nonce.data(), 12, 0, CKG_NO_GENERATE, tag.data(), 16})},
      {CKM_CHACHA20_POLY1305, CKK_CHACHA20, "ChaCha20-Poly1305",
       structure_bytes(CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS{nonce.data(), 12, tag.data()})}};
  for (const auto& [type, key_type, name, parameter] : modes) {
    SCOPED_TRACE(name);
    const Bytes expected = reference::seal(name, value, nonce, header, data, 16);
    const Bytes ciphertext = slice(expected, 0, data.size());
    ASSERT_OK(init(client->C_MessageEncryptInit, type, key(key_type, value)));
    EXPECT_EQ(whole(client->C_EncryptMessage, parameter, data).output, ciphertext);
    EXPECT_EQ(ciphertext + tag, expected);
    std::ranges::fill(tag, 0);
    EXPECT_EQ(
        in_parts(client->C_EncryptMessageBegin, client->C_EncryptMessageNext, parameter, data),
        ciphertext);
    EXPECT_EQ(ciphertext + tag, expected);
    EXPECT_OK(client->C_MessageEncryptFinal(session));

    ASSERT_OK(init(client->C_MessageDecryptInit, type, key(key_type, value)));
    EXPECT_RV(whole(client->C_DecryptMessage, parameter, flipped(ciphertext, 7)).result,
              CKR_AEAD_DECRYPT_FAILED);
    EXPECT_EQ(whole(client->C_DecryptMessage, parameter, ciphertext).output, data);
    EXPECT_EQ(in_parts(client->C_DecryptMessageBegin, client->C_DecryptMessageNext, parameter,
                       ciphertext),
              data);
    EXPECT_OK(client->C_MessageDecryptFinal(session));
  }
}

TEST_F(Messages, CountersStartAtZeroAndIgnoreSizeQueries) {
  const auto aes = aes_key();
  ASSERT_OK(init(client->C_MessageEncryptInit, CKM_AES_GCM, aes));
  EXPECT_EQ(next_nonce(CKG_GENERATE_COUNTER, 36), from_hex("aaaaaaaaa000000000000000"));
  EXPECT_EQ(next_nonce(CKG_GENERATE_COUNTER, 32), from_hex("aaaaaaaa0000000000000001"));
  EXPECT_EQ(next_nonce(CKG_GENERATE_COUNTER_XOR, 32), from_hex("aaaaaaaaaaaaaaaaaaaaaaa8"));
  EXPECT_EQ(tag,
            slice(reference::seal("AES-128-GCM", value_of(aes), nonce, header, data, 16), 300, 16));
  // One free bit cannot count to 3.
  EXPECT_RV(whole(client->C_EncryptMessage, gcm_parameter(CKG_GENERATE_COUNTER, 95), data).result,
            CKR_MECHANISM_PARAM_INVALID);
  ASSERT_OK(client->C_MessageEncryptFinal(session));
  ASSERT_OK(init(client->C_MessageEncryptInit, CKM_AES_GCM, aes));
  EXPECT_EQ(next_nonce(CKG_GENERATE_COUNTER, 0), Bytes(12));
}

TEST_F(Messages, RandomNoncesKeepTheFixedPart) {
  ASSERT_OK(init(client->C_MessageEncryptInit, CKM_AES_GCM, aes_key()));
  const Bytes first = next_nonce(CKG_GENERATE, 32);
  EXPECT_EQ(slice(first, 0, 4), Bytes(4, 0xaa));
  EXPECT_NE(first, next_nonce(CKG_GENERATE_RANDOM, 32));
  for (const Bytes& bad : {gcm_parameter(CKG_GENERATE_RANDOM, 40),
                           gcm_parameter(CKG_GENERATE_COUNTER, 96), gcm_parameter(99)}) {
    EXPECT_RV(whole(client->C_EncryptMessage, bad, data).result, CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(Messages, CallsMustComeInOrder) {
  const Bytes parameter = gcm_parameter();
  EXPECT_RV(whole(client->C_EncryptMessage, parameter, data).result, CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(client->C_MessageEncryptFinal(session), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(init(client->C_MessageEncryptInit, CKM_AES_GCM, aes_key()));
  CK_ULONG size = 0;
  EXPECT_RV(client->C_EncryptMessageNext(session, pointer(parameter), parameter.size(), nullptr, 0,
                                         tag.data(), &size, 0),
            CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(
      client->C_EncryptMessageBegin(session, pointer(parameter), parameter.size(), nullptr, 0));
  EXPECT_RV(whole(client->C_EncryptMessage, parameter, data).result, CKR_OPERATION_ACTIVE);
  EXPECT_OK(client->C_MessageEncryptFinal(session));
}

TEST_F(Messages, AreSignedWholeAndInParts) {
  const auto secret = key(CKK_GENERIC_SECRET, header);
  const Bytes expected = reference::mac("HMAC", "SHA256", header, data);
  ASSERT_OK(init(client->C_MessageSignInit, CKM_SHA256_HMAC, secret));
  for (int round = 0; round < 2; ++round) {
    Bytes mac(32);
    CK_ULONG size = mac.size();
    ASSERT_OK(client->C_SignMessageBegin(session, nullptr, 0));
    ASSERT_OK(client->C_SignMessageNext(session, nullptr, 0, pointer(data), 100, nullptr, nullptr));
    ASSERT_OK(client->C_SignMessageNext(session, nullptr, 0, pointer(data) + 100, 200, mac.data(),
                                        &size));
    EXPECT_EQ(mac, expected);
  }
  ASSERT_OK(init(client->C_MessageVerifyInit, CKM_SHA256_HMAC, secret));
  EXPECT_RV(client->C_VerifyMessage(session, nullptr, 0, pointer(data), 299, pointer(expected), 32),
            CKR_SIGNATURE_INVALID);
  EXPECT_OK(
      client->C_VerifyMessage(session, nullptr, 0, pointer(data), 300, pointer(expected), 32));
}

}  // namespace
}  // namespace p11emu::test
