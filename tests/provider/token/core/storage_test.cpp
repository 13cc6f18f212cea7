#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

namespace fs = std::filesystem;

// While it exists, no file of this process can be written past `size`.
class FullDisk {
 public:
  explicit FullDisk(rlim_t size) {
    getrlimit(RLIMIT_FSIZE, &original_);
    const rlimit lowered{size, original_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &original_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit original_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

class Storage : public TokenTest {
 protected:
  [[nodiscard]] bool on_disk(ByteView bytes) const {
    const std::string wanted(bytes.begin(), bytes.end());
    return std::ranges::any_of(fs::directory_iterator(token_folder()), [&](const auto& file) {
      return sandbox_.read(file.path()).find(wanted) != std::string::npos;
    });
  }

  // Stops the module, changes the database, and gives what it then holds.
  std::string edit_database(const std::function<void(std::string&)>& edit) {
    stop();
    std::string bytes = sandbox_.read(database());
    edit(bytes);
    sandbox_.write(database(), bytes);
    return bytes;
  }

  void expect_refused(const std::string& contents, std::string_view reason) {
    ASSERT_OK(p11()->C_Initialize(nullptr));
    CK_TOKEN_INFO token{};
    EXPECT_RV(p11()->C_GetTokenInfo(0, &token), CKR_TOKEN_NOT_RECOGNIZED);
    EXPECT_RV(init_token(0, "again"), CKR_TOKEN_NOT_RECOGNIZED);
    CK_SLOT_INFO slot{};
    EXPECT_OK(p11()->C_GetSlotInfo(0, &slot));
    EXPECT_EQ(read_padded(slot.slotDescription), "p11emu slot 0: " + std::string(reason));
    EXPECT_EQ(slot.flags, CKF_TOKEN_PRESENT);
    EXPECT_EQ(token_info(1).flags & CKF_TOKEN_INITIALIZED, 0);
    ASSERT_OK(p11()->C_Finalize(nullptr));
    EXPECT_TRUE(sandbox_.read(database()) == contents);
  }
};

TEST_F(Storage, FilesAreForTheOwnerOnly) {
  stop();
  fs::remove_all(tokens());
  const mode_t mask = umask(0);
  restart();
  client().create(aes_key({{CKA_TOKEN, true}}));
  umask(mask);
  EXPECT_EQ(fs::status(tokens()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(token_folder()).permissions(), fs::perms::owner_all);
  int files = 0;
  for (const auto& file : fs::directory_iterator(token_folder())) {
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file;
    ++files;
  }
  EXPECT_EQ(files, 4);
}

TEST_F(Storage, NothingSecretIsInTheFiles) {
  ASSERT_OK(set_pin(kUserPin, "a secret pin"));
  client().create(aes_key({{CKA_TOKEN, true}, {CKA_LABEL, "secret label"}, {CKA_ID, "secret id"}}));
  client().create(data_object("public label", {{CKA_TOKEN, true}}));
  // First with the log, and then after it has been folded in.
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_TRUE(on_disk(bytes_of("public label")));
    EXPECT_FALSE(on_disk(bytes_of("secret")));
    EXPECT_FALSE(on_disk(bytes_of(kSoPin)));
    EXPECT_FALSE(on_disk(aes_value()));
    stop();
  }
}

TEST_F(Storage, ADestroyedPublicObjectIsErasedAtOnce) {
  std::mt19937 random(1);
  std::vector<std::pair<CK_OBJECT_HANDLE, Bytes>> objects;
  for (std::uint32_t seed = 0; seed < 80; ++seed) {
    const Bytes marker = seeded_bytes(16, seed);
    Bytes value(random() % (seed % 10 == 0 ? 9000 : 500));
    value.insert(value.end(), marker.begin(), marker.end());
    objects.emplace_back(client().create(data_object("", {{CKA_TOKEN, true}, {CKA_VALUE, value}})),
                         marker);
  }
  std::ranges::shuffle(objects, random);
  ASSERT_TRUE(on_disk(objects.front().second));
  for (const auto& [object, marker] : objects) {
    ASSERT_OK(p11()->C_DestroyObject(session(), object));
    EXPECT_FALSE(on_disk(marker));
  }
}

TEST_F(Storage, AReplacedPublicValueIsErasedAtOnce) {
  const auto note = client().create(data_object("", {{CKA_TOKEN, true}, {CKA_VALUE, "old value"}}));
  ASSERT_TRUE(on_disk(bytes_of("old value")));
  ASSERT_OK(try_set(note, {{CKA_VALUE, "new"}}));
  EXPECT_FALSE(on_disk(bytes_of("old value")));
}

TEST_F(Storage, ALargeValueComesBackWhole) {
  const Bytes value = seeded_bytes(3 << 20);
  client().create(data_object("", {{CKA_TOKEN, true}, {CKA_PRIVATE, true}, {CKA_VALUE, value}}));
  restart();
  EXPECT_TRUE(client().attribute(only({}), CKA_VALUE) == value);
}

TEST_F(Storage, MoreObjectsThanStayInMemoryCanBeUsed) {
  const CK_OBJECT_HANDLE first = client().create(aes_key({{CKA_TOKEN, true}}));
  ASSERT_OK(try_encrypt(first));
  const Attributes filler = data_object("", {{CKA_TOKEN, true}});
  for (int count = 0; count < 4200; ++count) {
    check(try_get(client().create(filler)));
  }
  EXPECT_OK(try_encrypt(first));
}

TEST_F(Storage, OnAFullDiskWritesFailAndChangeNothing) {
  const CK_OBJECT_HANDLE key = client().create(aes_key({{CKA_TOKEN, true}, {CKA_LABEL, "kept"}}));
  const CK_SLOT_ID blank = client().slots().back();
  std::vector<CK_RV> results;
  {
    const FullDisk full(0);
    results = {try_create(aes_key({{CKA_TOKEN, true}})), try_set(key, {{CKA_LABEL, "lost"}}),
               p11()->C_DestroyObject(session(), key), set_pin(kUserPin, "5678"),
               init_token(blank, "lost")};
  }
  for (const CK_RV result : results) {
    EXPECT_TRUE(result == CKR_DEVICE_ERROR || result == CKR_DEVICE_MEMORY)
        << return_value_name(result);
  }
  EXPECT_OK(try_encrypt(key));
  EXPECT_OK(init_token(blank, "room again"));
  restart();
  EXPECT_EQ(client().attribute(only({}), CKA_LABEL), bytes_of("kept"));
  EXPECT_EQ(client().slots().size(), 3);
}

TEST_F(Storage, ADiskThatFillsUpKeepsWhatWasAcknowledged) {
  std::size_t acknowledged = 0;
  {
    const FullDisk full(300'000);
    while (try_create(data_object("", {{CKA_TOKEN, true}, {CKA_VALUE, Bytes(20'000)}})) == CKR_OK) {
      ++acknowledged;
    }
    stop();
  }
  restart();
  EXPECT_GT(acknowledged, 0);
  EXPECT_EQ(client().find({{CKA_VALUE, Bytes(20'000)}}).size(), acknowledged);
}

TEST_F(Storage, ADatabaseThatIsNotATokenIsLeftAlone) {
  const std::string whole = edit_database([](std::string&) {});
  for (const std::string& damaged : {std::string(), std::string(whole.size(), 'x'),
                                     whole.substr(0, 50), whole.substr(0, whole.size() / 2)}) {
    SCOPED_TRACE(damaged.size());
    expect_refused(edit_database([&](std::string& bytes) { bytes = damaged; }),
                   "token.db is damaged");
  }
}

TEST_F(Storage, ANewerFormatIsRefused) {
  // The last byte of SQLite's user_version.
  expect_refused(edit_database([](std::string& bytes) { bytes.at(63) = 2; }),
                 "format 2 needs a newer p11emu");
}

TEST_F(Storage, ADamagedPageStopsWritesElsewhere) {
  client().create(data_object("needle", {{CKA_TOKEN, true}}));
  for (int count = 0; count < 100; ++count) {
    client().create(aes_key({{CKA_TOKEN, true}}));
  }
  // The next login then has a count to reset, and cannot write it.
  EXPECT_RV(set_pin("wrong", "other"), CKR_PIN_INCORRECT);
  const std::string damaged = edit_database([](std::string& bytes) {
    constexpr std::size_t page = 4096;
    bytes.replace(bytes.find("needle") / page * page, page, page, 'x');
  });
  restart();
  EXPECT_RV(try_create(aes_key({{CKA_TOKEN, true}})), CKR_DEVICE_ERROR);
  EXPECT_RV(p11()->C_FindObjectsInit(session(), nullptr, 0), CKR_DEVICE_ERROR);
  stop();
  EXPECT_TRUE(sandbox_.read(database()) == damaged);
}

// With one key, labelled "altered", in which a bit has flipped, and one labelled "intact".
class AlteredKey : public Storage, public testing::WithParamInterface<bool> {
 protected:
  AlteredKey() {
    const Attributes key = aes_key({{CKA_TOKEN, true}, {CKA_PRIVATE, GetParam()}});
    client().create(key + Attributes{{CKA_LABEL, "altered"}, {CKA_DESTROYABLE, false}});
    client().create(key + Attributes{{CKA_LABEL, "intact"}});
    edit_database([](std::string& bytes) {
      // The first row of a page is at its end, and a row ends with the body.
      constexpr std::size_t kPageSize = 4096;
      constexpr std::size_t kObjectsPage = 4;
      bytes.at(kObjectsPage * kPageSize - 40) ^= 1;
    });
    restart();
  }
};

TEST_P(AlteredKey, IsAnErrorAndNotAnotherKey) {
  const auto altered = only({{CKA_LABEL, "altered"}, {CKA_CLASS, CKO_SECRET_KEY}});
  EXPECT_RV(try_encrypt(altered), CKR_DEVICE_ERROR);
  EXPECT_RV(try_get(altered), CKR_DEVICE_ERROR);
  EXPECT_RV(try_set(altered, {{CKA_LABEL, "mended"}}), CKR_DEVICE_ERROR);
}

TEST_P(AlteredKey, SpoilsNoSearch) {
  EXPECT_EQ(client().find({{CKA_CLASS, CKO_SECRET_KEY}}).size(), 2);
  EXPECT_OK(try_encrypt(only({{CKA_KEY_TYPE, CKK_AES}})));
}

TEST_P(AlteredKey, CanBeDestroyedInASessionThatMayWrite) {
  const auto altered = only({{CKA_LABEL, "altered"}});
  EXPECT_RV(p11()->C_DestroyObject(client().open_session(0), altered), CKR_SESSION_READ_ONLY);
  EXPECT_OK(p11()->C_DestroyObject(session(), altered));
  restart();
  EXPECT_OK(try_encrypt(only({})));
}

INSTANTIATE_TEST_SUITE_P(PublicAndPrivate, AlteredKey, testing::Bool());

TEST_F(Storage, ATokenOfFormat1Opens) {
  stop();
  fs::remove_all(tokens());
  fs::copy(source_path("tests/provider/token/core/format1"), tokens(), fs::copy_options::recursive);
  restart();
  EXPECT_EQ(client().find({}).size(), 4);

  const Attributes inner{{CKA_KEY_TYPE, CKK_AES}};
  const auto inner_raw = as_template(inner);
  const CK_OBJECT_HANDLE key = only({{CKA_LABEL, "aes"},
                                     {CKA_CLASS, CKO_SECRET_KEY},
                                     {CKA_PRIVATE, true},
                                     {CKA_ALLOWED_MECHANISMS, CKM_AES_ECB},
                                     {CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION},
                                     nested(CKA_WRAP_TEMPLATE, inner_raw)});
  // NIST SP 800-38A, F.1.1.
  EXPECT_EQ(
      client().encrypt(mechanism(CKM_AES_ECB), key, from_hex("6bc1bee22e409f96e93d7e117393172a")),
      from_hex("3ad77bb40d7a3660a89ecaf32466ef97"));
  const auto ec_key = [&](CK_OBJECT_CLASS which) {
    return only({{CKA_ID, "ec"}, {CKA_CLASS, which}});
  };
  const Bytes hash(32, 1);
  EXPECT_OK(client().verify(mechanism(CKM_ECDSA), ec_key(CKO_PUBLIC_KEY), hash,
                            client().sign(mechanism(CKM_ECDSA), ec_key(CKO_PRIVATE_KEY), hash)));
  become_so();
  EXPECT_EQ(client().attribute(only({{CKA_LABEL, "note"}}), CKA_VALUE), bytes_of("format 1"));
  EXPECT_OK(try_create(data_object("new", {{CKA_TOKEN, true}})));
}

}  // namespace
}  // namespace p11emu::test
