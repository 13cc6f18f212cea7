#include <algorithm>
#include <array>

#include "tests/provider/token/mechanisms/fixture.h"
#include "tests/provider/token/mechanisms/reference.h"

namespace p11emu::test {
namespace {

// One cipher with one key, and what libcrypto makes of some data with it.
struct Case {
  How how;
  CK_KEY_TYPE key_type;
  Bytes value;
  Bytes data;
  Bytes expected;
};

class Ciphers : public MechanismTest {
 protected:
  void add_block_modes(CK_KEY_TYPE type, std::size_t key_size, const std::string& name,
                       std::size_t block, std::array<CK_MECHANISM_TYPE, 3> modes) {
    const Bytes value = some(key_size);
    const Bytes whole_key = type == CKK_DES ? value + value + value : value;
    const Bytes iv = some(block);
    const Bytes blocks = some(block * (random() % 40));
    const Bytes ragged = some(random() % 500);
    cases.push_back(
        {modes[0], type, value, blocks, reference::encrypt(name + "-ECB", whole_key, {}, blocks)});
    cases.push_back({{modes[1], iv},
                     type,
                     value,
                     blocks,
                     reference::encrypt(name + "-CBC", whole_key, iv, blocks)});
    cases.push_back({{modes[2], iv},
                     type,
                     value,
                     ragged,
                     reference::encrypt(name + "-CBC", whole_key, iv, ragged, true)});
  }

  void add_stream_modes(std::size_t key_size, std::size_t data_size) {
    const std::string name = "AES-" + std::to_string(key_size * 8);
    const Bytes value = some(key_size);
    const Bytes data = some(data_size);
    const Bytes header = some(random() % 3 * 13);
    const Bytes block = some(16);
    cases.push_back(
        {ctr(block), CKK_AES, value, data, reference::encrypt(name + "-CTR", value, block, data)});
    const Bytes iv = some(random() % 2 == 0 ? 12 : 1 + random() % 128);
    const int tag = 4 + 2 * static_cast<int>(random() % 7);
    cases.push_back({gcm(iv, header, tag * 8UL), CKK_AES, value, data,
                     reference::seal(name + "-GCM", value, iv, header, data, tag)});
    const Bytes nonce = some(7 + random() % 7);
    cases.push_back({ccm(data_size, nonce, header, tag), CKK_AES, value, data,
                     reference::seal(name + "-CCM", value, nonce, header, data, tag)});
    const Bytes wide = some(32);
    cases.push_back(
        {chacha(slice(block, 0, 12), header), CKK_CHACHA20, wide, data,
         reference::seal("ChaCha20-Poly1305", wide, slice(block, 0, 12), header, data, 16)});
  }

  void SetUp() override {
    for (std::size_t round = 0; round < 6; ++round) {
      const std::size_t size = 16 + round % 3 * 8;
      add_block_modes(CKK_AES, size, "AES-" + std::to_string(size * 8), 16,
                      {CKM_AES_ECB, CKM_AES_CBC, CKM_AES_CBC_PAD});
      add_block_modes(CKK_DES3, 24, "DES-EDE3", 8, {CKM_DES3_ECB, CKM_DES3_CBC, CKM_DES3_CBC_PAD});
      add_block_modes(CKK_DES2, 16, "DES-EDE", 8, {CKM_DES3_ECB, CKM_DES3_CBC, CKM_DES3_CBC_PAD});
      add_block_modes(CKK_DES, 8, "DES-EDE3", 8, {CKM_DES_ECB, CKM_DES_CBC, CKM_DES_CBC_PAD});
      add_stream_modes(size, round == 0 ? 0 : random() % 700);
    }
  }

  // The output starts `shift` bytes after the input, in the same buffer.
  Bytes overlapping(CK_C_Encrypt function, const Bytes& input, int shift) {
    constexpr int kMargin = 64;
    Bytes buffer = Bytes(kMargin) + input + Bytes(4UL * kMargin);
    CK_ULONG size = input.size() + 2UL * kMargin;
    check(function(session, &buffer[kMargin], input.size(), &buffer[kMargin + shift], &size));
    return slice(buffer, kMargin + shift, size);
  }

  Bytes overlapping_parts(CK_C_EncryptUpdate function, const Bytes& input, int shift) {
    Bytes output;
    for (const Bytes& part : random_parts(input, random)) {
      output = output + overlapping(function, part, shift);
    }
    return output;
  }

  std::vector<Case> cases;
};

TEST_F(Ciphers, EqualLibcryptosWholeAndInParts) {
  for (const Case& test : cases) {
    SCOPED_TRACE(mechanism_name(test.how.type()));
    const auto secret = key(test.key_type, test.value);
    EXPECT_EQ(client.encrypt(test.how, secret, test.data), test.expected);
    EXPECT_EQ(encrypt_in_parts(test.how, secret, test.data), test.expected);
    EXPECT_EQ(client.decrypt(test.how, secret, test.expected), test.data);
    EXPECT_EQ(decrypt_in_parts(test.how, secret, test.expected), test.data);
  }
}

TEST_F(Ciphers, EqualSoftHsms) {
  const Client softhsm(softhsm_path());
  const auto shared = {CKM_AES_ECB, CKM_AES_CBC,  CKM_AES_CBC_PAD, CKM_AES_CTR,
                       CKM_AES_GCM, CKM_DES3_ECB, CKM_DES3_CBC,    CKM_DES3_CBC_PAD};
  int compared = 0;
  for (const Case& test : cases) {
    if (std::ranges::count(shared, test.how.type()) > 0 && !test.data.empty()) {
      EXPECT_EQ(encrypt_in_parts(test.how, key(test.key_type, test.value), test.data),
                softhsm.encrypt(test.how, softhsm.secret_key(test.key_type, test.value), test.data))
          << mechanism_name(test.how.type());
      ++compared;
    }
  }
  EXPECT_GT(compared, 50);
}

TEST_F(Ciphers, WorkInOverlappingBuffers) {
  for (const Case& test : cases) {
    const auto secret = key(test.key_type, test.value);
    for (const int shift : {0, 1, -1, 16, -17}) {
      SCOPED_TRACE(mechanism_name(test.how.type()) + " shifted by " + std::to_string(shift));
      ASSERT_OK(init(client->C_EncryptInit, test.how, secret));
      EXPECT_EQ(overlapping(client->C_Encrypt, test.data, shift), test.expected);
      ASSERT_OK(init(client->C_DecryptInit, test.how, secret));
      EXPECT_EQ(overlapping(client->C_Decrypt, test.expected, shift), test.data);

      ASSERT_OK(init(client->C_EncryptInit, test.how, secret));
      const Bytes encrypted = overlapping_parts(client->C_EncryptUpdate, test.data, shift);
      EXPECT_EQ(encrypted + client.call(client->C_EncryptFinal), test.expected);
      ASSERT_OK(init(client->C_DecryptInit, test.how, secret));
      const Bytes decrypted = overlapping_parts(client->C_DecryptUpdate, test.expected, shift);
      EXPECT_EQ(decrypted + client.call(client->C_DecryptFinal), test.data);
    }
  }
}

TEST_F(Ciphers, NeedExactlyAsMuchRoomAsTheOutput) {
  for (const Case& test : cases) {
    SCOPED_TRACE(mechanism_name(test.how.type()));
    ASSERT_OK(init(client->C_DecryptInit, test.how, key(test.key_type, test.value)));
    if (!test.data.empty()) {
      const Outcome cramped = attempt(client->C_Decrypt, test.expected, test.data.size() - 1);
      EXPECT_RV(cramped.result, CKR_BUFFER_TOO_SMALL);
      EXPECT_EQ(cramped.size, test.data.size());
    }
    const Outcome fitted = attempt(client->C_Decrypt, test.expected, test.data.size());
    EXPECT_OK(fitted.result);
    EXPECT_EQ(fitted.output, test.data);
  }
}

TEST_F(Ciphers, StartAfreshAfterAnAbandonedOperation) {
  for (const Case& test : cases) {
    SCOPED_TRACE(mechanism_name(test.how.type()));
    const auto secret = key(test.key_type, test.value);
    ASSERT_OK(init(client->C_EncryptInit, test.how, secret));
    ASSERT_OK(init(client->C_DecryptInit, test.how, secret));
    ASSERT_OK(attempt(client->C_EncryptUpdate, some(21)).result);
    ASSERT_OK(attempt(client->C_DecryptUpdate, some(21)).result);
    ASSERT_OK(client->C_SessionCancel(session, CKF_ENCRYPT | CKF_DECRYPT));
    EXPECT_EQ(client.encrypt(test.how, secret, test.data), test.expected);
    EXPECT_EQ(client.decrypt(test.how, secret, test.expected), test.data);
  }
}

}  // namespace
}  // namespace p11emu::test
