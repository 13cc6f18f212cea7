// p11emu token migrate. SoftHSM2 makes the tokens, and says what their copies must hold.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <random>
#include <string>

#include "clients/manage/tokens/softhsm/opened_object.h"
#include "common/cryptoki/adoption.h"
#include "tests/clients/support/command_test.h"
#include "tests/interop/tokens/softhsm_collection.h"
#include "tests/support/client.h"
#include "tests/support/others_leaks.h"

namespace p11emu::test {
namespace {

using namespace std::string_literals;

constexpr const char* kMigrate = "token migrate --from softhsm --pin 1234 --so-pin 12345678";

// The value in hexadecimal, or the refusal.
std::string answer_for(const Client& client, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) {
  const auto read = [&](CK_ATTRIBUTE& attribute) {
    return client->C_GetAttributeValue(client.session(), object, &attribute, 1);
  };
  CK_ATTRIBUTE whole{type, nullptr, 0};
  if (const CK_RV result = read(whole); result != CKR_OK) {
    return return_value_name(result);
  }
  if (type != CKA_WRAP_TEMPLATE && type != CKA_UNWRAP_TEMPLATE) {
    return fmt::format("{:02x}", fmt::join(client.attribute(object, type), ""));
  }
  std::vector<CK_ATTRIBUTE> members(whole.ulValueLen / sizeof(CK_ATTRIBUTE));
  whole.pValue = members.data();
  check(read(whole));
  std::map<CK_ATTRIBUTE_TYPE, Bytes> values;
  for (CK_ATTRIBUTE& member : members) {
    member.pValue = (values[member.type] = Bytes(member.ulValueLen)).data();
  }
  check(read(whole));
  return fmt::format("{}", values);
}

// By "LABEL: ATTRIBUTE".
using Answers = std::map<std::string, std::string>;

Answers all_answers(const Client& client) {
  Answers answers;
  for (const CK_OBJECT_HANDLE object : client.find({})) {
    const Bytes label = client.attribute(object, CKA_LABEL);
    for (const auto& [type, name] : constants_of("CKA")) {
      answers[fmt::format("{}: {}", std::string(label.begin(), label.end()), name)] =
          answer_for(client, object, type);
    }
  }
  return answers;
}

// Whether SoftHSM2 lacks the attribute, or does not know its value.
bool is_unknown(const std::string& attribute, const std::string& answer) {
  const bool is_size = attribute.ends_with("_BITS") || attribute.ends_with("_LEN");
  return answer == "CKR_ATTRIBUTE_TYPE_INVALID" ||
         (attribute.ends_with("CKA_PUBLIC_KEY_INFO") && answer.empty()) ||
         (is_size && answer.find_first_not_of('0') == std::string::npos);
}

class Migrate : public CommandTest {
 protected:
  // Gives the path of the object's file.
  std::string add_to_softhsm(const Attributes& object) {
    const std::string list = "find softhsm -name '*-*.object' | sort";
    output_of(list + " >before");
    Client(softhsm_path()).create(object);
    return output_of(list + " | comm -13 before - | tr -d '\\n'");
  }

  void flip_bit(const std::string& file, std::size_t offset) {
    std::string bytes = sandbox.read(file);
    bytes.at(offset) ^= 1;
    sandbox.write(file, bytes);
  }

  std::string rows(const std::string& arguments) {
    return p11emu(arguments + " --format csv | tr -d '\\r' | tail -n +2 | cut -d, -f1,3-");
  }

  std::string files_in(const std::string& folder) {
    return output_of("mkdir -p " + folder + "; find " + folder +
                     " -type f ! -name .lock -printf '%p %s %T@ %C@\\n' | sort");
  }
};

TEST_F(Migrate, EveryAttributeOfEveryObjectIsAsSoftHsmReportsIt) {
  Answers expected;
  std::vector<Bytes> results;
  CK_TOKEN_INFO source{};
  {
    [[maybe_unused]] const OthersLeaks allowed{};
    const Client softhsm(softhsm_path());
    add_collection(softhsm);
    expected = all_answers(softhsm);
    results = results_of_hidden_keys(softhsm);
    check(softhsm->C_GetTokenInfo(softhsm.slot(), &source));
  }
  // It stores the date of a private object, and then cannot read it.
  expected.at("restricted: CKA_START_DATE") = expected.at("restricted, public: CKA_START_DATE");
  ASSERT_EQ(expected.at("rsa: CKA_NEVER_EXTRACTABLE"), "01");
  ASSERT_THAT(expected.at("restricted: CKA_WRAP_TEMPLATE"), HasSubstr("["));
  ASSERT_EQ(expected.at("rsa: CKA_PRIME_1"), "CKR_ATTRIBUTE_SENSITIVE");

  const std::string before = files_in("softhsm");
  EXPECT_EQ(rows(kMigrate), "test,54,copied\n");
  EXPECT_EQ(files_in("softhsm"), before);

  const Client copy;
  const Answers answers = all_answers(copy);
  ASSERT_EQ(answers.size(), expected.size());
  for (const auto& [attribute, answer] : expected) {
    if (!is_unknown(attribute, answer)) {
      EXPECT_EQ(answers.at(attribute), answer) << attribute;
    }
  }
  EXPECT_EQ(results_of_hidden_keys(copy), results);
  CK_TOKEN_INFO token{};
  ASSERT_OK(copy->C_GetTokenInfo(copy.slot(), &token));
  EXPECT_EQ(read_padded(token.serialNumber), read_padded(source.serialNumber));
  ASSERT_OK(copy->C_Logout(copy.session()));
  EXPECT_EQ(copy.find({}).size(), 27);
  EXPECT_OK(copy.login(CKU_SO, kSoPin));
}

TEST_F(Migrate, WhatTheSoTrustedStaysTrusted) {
  {
    const Client softhsm(softhsm_path());
    check(softhsm->C_Logout(softhsm.session()));
    check(softhsm.login(CKU_SO, kSoPin));
    Attributes key = stored_as("trusted", /*is_private=*/false, aes_value());
    key.emplace_back(CKA_TRUSTED, true);
    softhsm.create(key);
  }
  p11emu(kMigrate);
  EXPECT_EQ(Client().find({{CKA_TRUSTED, true}}).size(), 1);
}

TEST_F(Migrate, ASecondRunAddsNothing) {
  add_to_softhsm(stored_as("key", /*is_private=*/true, aes_value()));
  output_of(fmt::format("for job in 1 2 3; do $P11EMU {} & done >said; wait", kMigrate));
  EXPECT_EQ(output_of("grep -c copied said"), "1\n");
  const std::string before = files_in("tokens");
  EXPECT_EQ(rows("token migrate --from softhsm"), "test,,already there\n");
  EXPECT_EQ(files_in("tokens"), before);
  EXPECT_EQ(Client().find({}).size(), 1);
}

TEST_F(Migrate, AWrongPinIsNamedAndLeavesNothing) {
  make_softhsm_token();
  const std::string from = "token migrate --from softhsm ";
  expect_error(from + "--pin 4321 --so-pin 12345678", 1,
               "the user's PIN of the token \"demo\" is wrong");
  expect_error(from + "--pin '' --so-pin 12345678", 1, "user's PIN");
  expect_error(from + "--pin 1234 --so-pin 1234", 1, "the SO PIN of the token \"demo\" is wrong");
  expect_error(from + "--pin 1234", 2, "--so-pin");
  expect_error(from + "--pin 1234 --new-so-pin 1", 1, "4 to 255 bytes");
  EXPECT_EQ(files_in("tokens"), "");

  p11emu(from + "--pin 1234 --new-so-pin 5555");
  const Client copy;
  ASSERT_OK(copy->C_Logout(copy.session()));
  EXPECT_OK(copy.login(CKU_SO, "5555"));
}

TEST_F(Migrate, EachTokenOfAFolderIsCopiedOrNamed) {
  make_softhsm_token("twin");
  make_softhsm_token("twin");
  output_of(R"(softhsm2-util --init-token --free --label other --so-pin 12345678 --pin 9999
      pkcs11-tool --module $SOFTHSM --init-token --slot-index 3 --label bare --so-pin 12345678)");
  expect_error(kMigrate + " --token third"s, 1, R"(no readable token "third", only "bare" and)");
  EXPECT_EQ(rows(kMigrate + " --token twin"s), "twin,0,copied\ntwin,0,copied\n");

  const CommandResult partly = sandbox.run("$P11EMU "s + kMigrate);
  EXPECT_EQ(partly.status, 1);
  EXPECT_THAT(partly.err, HasSubstr("\"other\" is wrong"));
  EXPECT_EQ(rows("token migrate --from softhsm --pin 9999 --so-pin 12345678"),
            "bare,,already there\nother,0,copied\ntwin,,already there\ntwin,,already there\n");
  EXPECT_THAT(rows("token list"), HasSubstr("no user PIN"));
}

TEST_F(Migrate, ADamagedObjectIsNamedAndLeavesNothing) {
  add_to_softhsm(stored_as("intact", /*is_private=*/true, aes_value()));
  const std::string file = add_to_softhsm(stored_as("key", /*is_private=*/true, aes_value()));
  const std::string whole = sandbox.read(file);
  const auto expect_named = [&](const std::string& contents, const std::string& cause) {
    sandbox.write(file, contents);
    expect_error(kMigrate, 1, file + ": " + cause);
    EXPECT_EQ(files_in("tokens"), "");
  };
  expect_named("", "it is damaged: it holds no attribute");
  expect_named(whole.substr(0, whole.size() - 3), "it is damaged: it ends in the middle");
  expect_named(whole + whole.substr(8), "it is damaged: CKA_CLASS comes twice");
  // The count of changes, and then the class with its type and form.
  expect_named(whole.substr(0, 32), "it is damaged: it lacks CKA_TOKEN");

  sandbox.write(file, whole);
  output_of("rm " + file + "; mkfifo " + file);
  expect_error(kMigrate, 1, "not a regular file; to copy the token \"test\" without it, add");
  EXPECT_EQ(rows(kMigrate + " --leave-out "s + file), "test,1,copied\n");
}

TEST_F(Migrate, AKeyThatWasAlteredIsNoticed) {
  Bytes secret;
  Bytes prime;
  {
    const Client softhsm(softhsm_path());
    const auto open = [](const char* label, Attributes attributes) {
      attributes.emplace_back(CKA_EXTRACTABLE, true);
      return stored_as(label, /*is_private=*/false, attributes);
    };
    secret = softhsm.attribute(
        softhsm.generate_key(mechanism(CKM_AES_KEY_GEN), open("aes", {{CKA_VALUE_LEN, 16UL}})),
        CKA_VALUE);
    prime = softhsm.attribute(softhsm
                                  .generate_pair(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN),
                                                 {{CKA_MODULUS_BITS, 1024UL}}, open("rsa", {}))
                                  .private_key,
                              CKA_PRIME_2);
    softhsm.create(open("imported", aes_value()));
  }
  const auto alter = [&](const Bytes& value) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(sandbox.path("softhsm"))) {
      const std::size_t at = file.path().extension() == ".object"
                                 ? sandbox.read(file).find(std::string(value.begin(), value.end()))
                                 : std::string::npos;
      if (at != std::string::npos) {
        flip_bit(file.path(), at + 1);
        return file.path().filename().string();
      }
    }
    return "none"s;
  };
  std::string arguments = kMigrate;
  for (const auto& [value, cause] : std::map<Bytes, std::string>{
           {secret, "\"aes\" of type CKK_AES is damaged: its value does not fit its check value"},
           {prime, "the RSA key's numbers do not fit together"}}) {
    const std::string file = alter(value);
    expect_error(arguments, 1, cause);
    arguments += " --leave-out " + file;
  }
  alter(seeded_bytes(32));
  EXPECT_THAT(p11emu(arguments), HasSubstr("\"imported\""));
}

TEST_F(Migrate, AKindThatTheTokenLacksIsNamed) {
  const std::string file = add_to_softhsm(stored_as("gost", /*is_private=*/true,
                                                    {{CKA_CLASS, CKO_SECRET_KEY},
                                                     {CKA_KEY_TYPE, 0x32UL},
                                                     {CKA_VALUE, seeded_bytes(32)},
                                                     {0x252, from_hex("06072a850302021f01")}}));
  expect_error(kMigrate, 1, file + ": the CKO_SECRET_KEY \"gost\"");
  EXPECT_EQ(files_in("tokens"), "");
}

TEST_F(Migrate, NoChangeToAFileGivesAnythingButAnObjectOrARefusal) {
  const std::string whole =
      sandbox.read(add_to_softhsm(stored_as("key", /*is_private=*/false, aes_value())));
  const clients::softhsm::TokenKey key(seeded_bytes(32));
  const auto is_read = [&](const std::string& bytes) {
    try {
      open_object(clients::softhsm::parse_object_file(bytes), key);
      return true;
    } catch (const std::runtime_error& refusal) {
      EXPECT_THAT(refusal.what(), testing::StartsWith("it is damaged"));
      return false;
    }
  };
  EXPECT_TRUE(is_read(whole));
  for (std::size_t size = 0; size < whole.size() / 2; ++size) {
    EXPECT_FALSE(is_read(whole.substr(0, size))) << size;
  }
  std::mt19937 random(1);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(random());
    is_read(changed);
  }
}

TEST_F(Migrate, WhatIsNoFileStoreIsNamed) {
  expect_error(kMigrate, 1, "softhsm holds no token of SoftHSM2");
  expect_error("token migrate --from missing", 1, "missing: No such file");
  expect_error("token migrate --from softhsm2.conf", 1, "directories.tokendir");
  sandbox.write("database/8c1f/sqlite3.db", "");
  expect_error("token migrate --from database", 1, "database store");
  sandbox.write("headless/8c1f/01.object", "");
  expect_error("token migrate --from headless", 1, "8c1f/token.object: No such file");
}

TEST_F(Migrate, NoOtherTokenIsDisplaced) {
  make_softhsm_token();
  p11emu("token init --label demo --so-pin 87654321 --pin 4321");
  expect_error(kMigrate, 1, "another token \"demo\" already");
  p11emu("token delete --token demo --confirm demo");
  EXPECT_EQ(rows("token migrate --from softhsm/* --pin 1234 --so-pin 12345678"), "demo,0,copied\n");
  output_of("cp -a softhsm/* softhsm/zz-backup");
  EXPECT_THAT(sandbox.run("$P11EMU "s + kMigrate).err, HasSubstr("has the serial number of"));
  sandbox.set("P11EMU_BACKEND", softhsm_path());
  expect_error(kMigrate, 1, "P11EMU_BACKEND");
}

TEST_F(Migrate, ATokenFolderWithSoftHsmsFilesSaysToMigrate) {
  make_softhsm_token();
  const std::string advice = "p11emu token migrate --from " + sandbox.path("softhsm").string();
  EXPECT_THAT(sandbox.run("pkcs11-tool --module $MODULE -L").err, Not(HasSubstr("migrate")));
  sandbox.set("P11EMU_TOKEN_DIR", sandbox.path("softhsm"));
  EXPECT_THAT(sandbox.run("pkcs11-tool --module $MODULE -L").err, HasSubstr(advice));
  EXPECT_THAT(sandbox.run("$P11EMU token list").err, HasSubstr(advice));
  expect_error(kMigrate, 1, "set P11EMU_TOKEN_DIR");
  expect_error("token migrate --from softhsm/*/ --pin 1234 --so-pin 12345678", 1,
               "set P11EMU_TOKEN_DIR");
  EXPECT_EQ(output_of("ls -A softhsm | wc -l"), "1\n");
}

TEST_F(Migrate, NoCallerGivesAnExistingTokenAKeyWithAForgedHistory) {
  const Client client;
  CK_TOKEN_INFO token{};
  ASSERT_OK(client->C_GetTokenInfo(client.slot(), &token));
  Attributes forged = stored_as("forged", /*is_private=*/true, aes_value());
  forged.emplace_back(CKA_LOCAL, true);
  std::vector<CK_ATTRIBUTE> list = as_template(forged);
  CK_OBJECT_HANDLE made = CK_INVALID_HANDLE;
  EXPECT_RV(client->C_CreateObject(client.session(), list.data(), list.size(), &made),
            CKR_ATTRIBUTE_READ_ONLY);

  CK_INTERFACE_PTR interface = nullptr;
  ASSERT_OK(client->C_GetInterface(pointer(P11EMU_ADOPTION_INTERFACE), nullptr, &interface, 0));
  const auto adopt = static_cast<AdoptionInterface*>(interface->pFunctionList)->adopt_token;
  AdoptedObject object{list};
  const std::string folder = sandbox.path("tokens");
  const std::string serial = read_padded(token.serialNumber);
  const Bytes so_pin = bytes_of(kSoPin);
  AdoptedToken over{folder, serial, token.label, so_pin, {}, {&object, 1}};
  EXPECT_RV(adopt(&over), CKR_DEVICE_ERROR);
  over.serial = "../elsewhere";
  EXPECT_RV(adopt(&over), CKR_ARGUMENTS_BAD);
  EXPECT_THAT(client.find({}), testing::IsEmpty());
  EXPECT_EQ(output_of("ls -A tokens"), serial + "\n");
}

}  // namespace
}  // namespace p11emu::test
