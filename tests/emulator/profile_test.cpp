#include <gtest/gtest.h>

#include <random>

#include "common/cryptoki/function.h"
#include "tests/support/paths.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;

const AlgorithmProfile& costs(const Profile& profile, std::string_view algorithm) {
  return profile[Algorithm::find(algorithm).value()];
}

class Profiles : public testing::Test {
 protected:
  [[nodiscard]] Profile load(const std::string& name) const {
    return load_profile(name, sandbox.path());
  }

  // With the sandbox's folder left out.
  [[nodiscard]] std::string error_of(std::string_view toml) const {
    sandbox.write("p.toml", toml);
    try {
      static_cast<void>(load("p.toml"));
    } catch (const BadSetting& bad) {
      std::string message = bad.what();
      const std::string folder = sandbox.path().string() + "/";
      for (auto at = message.find(folder); at != std::string::npos; at = message.find(folder)) {
        message.erase(at, folder.size());
      }
      return message;
    }
    return "no error";
  }

  Sandbox sandbox;
};

TEST_F(Profiles, Format1OpensWhole) {
  const Profile profile = load(source_path("tests/emulator/fixtures/profile-format-1.toml"));
  EXPECT_EQ(profile.description, "Every key");
  EXPECT_EQ(profile.source, "Made up");
  EXPECT_EQ(profile.driver, (DriverProfile{1us, 20us, 2, {400e6}, 262144_B, InitMode::kRequest}));
  EXPECT_EQ(profile.bus, (BusProfile{{132e6}, 128_B, 240ns, 4_B, BusMode::kPio, 0.3, 1500us}));
  EXPECT_EQ(profile.device,
            (DeviceProfile{60us, DualMode::kEncryptThenHash, false, 16, 12, 30s, 2ms, 0.05, 7}));
  EXPECT_EQ(profile.engines, (std::vector<EngineKind>{{"main", 1}, {"bignum", 4}}));
  EXPECT_EQ(costs(profile, "des3-cbc").throughput.per_second, 12e6);
  EXPECT_EQ(costs(profile, "rsa-private"), (AlgorithmProfile{1, {}, {{1024, 4ms}, {2048, 25ms}}}));
  EXPECT_EQ(costs(profile, "sha1").correction, (Curve{{64, 0us}, {256, 55us}, {1024, -4us}}));
  EXPECT_FALSE(costs(profile, "aes-256-gcm").supported);
  EXPECT_EQ(profile.calls, (std::map<Function, CallCost>{{Function::C_FindObjects, {2ms}}}));
  Fault fault = profile.faults.at(0);
  EXPECT_TRUE(fault.aim.functions.contains(Function::C_SignUpdate));
  EXPECT_FALSE(fault.aim.functions.contains(Function::C_Verify));
  EXPECT_EQ(fault, (Fault{fault.aim, 3, 2, 0.5, FaultEffect::kStall, CKR_DEVICE_ERROR, 2s}));
}

TEST_F(Profiles, OnlyNoneHasNoDeviceAndAllNameTheirSource) {
  ASSERT_GT(shipped_profile_names().size(), 1);
  for (const std::string_view name : shipped_profile_names()) {
    const Profile profile = load(std::string(name));
    EXPECT_EQ(profile.name, name);
    EXPECT_EQ(profile.has_device(), name != "none") << name;
    EXPECT_FALSE(profile.description.empty() || profile.source.empty()) << name;
  }
}

TEST_F(Profiles, ExtendsOverridesKeyByKeyRelativeToItsOwnFile) {
  sandbox.write("a/base.toml", "extends = 'pci-3des'\nalgorithms.des3.engine = 'des'");
  sandbox.write("a/b/top.toml", "extends = '../base.toml'\nbus.width = '8B'\nengines.des = 2");
  const Profile profile = load("a/b/top.toml");
  EXPECT_EQ(profile.bus.width, 8_B);
  EXPECT_EQ(profile.bus.bandwidth.per_second, 132e6);
  EXPECT_EQ(costs(profile, "des3-cbc"), (AlgorithmProfile{1, {12e6}}));
}

TEST_F(Profiles, EachKeyIsLookedUpFromTheMostSpecificName) {
  const Profile profile = profile_from(R"([algorithms]
    default = { throughput = "1B/s", per_op = "1us" }
    cipher.throughput = "2B/s"
    aes.throughput = "3B/s"
    aes-cbc.throughput = "4B/s"
    aes-128-cbc.throughput = "5B/s"
    digest.throughput = "6B/s"
    sha256.throughput = "7B/s"
    hmac-md5.throughput = "8B/s")");
  const std::map<std::string_view, double> expected = {
      {"random", 1}, {"des3-cbc", 2},  {"aes-128-gcm", 3}, {"aes-256-cbc", 4}, {"aes-128-cbc", 5},
      {"md5", 6},    {"hmac-sha1", 6}, {"sha256", 7},      {"hmac-sha256", 7}, {"hmac-md5", 8}};
  for (const auto& [name, rate] : expected) {
    EXPECT_EQ(costs(profile, name).throughput.per_second, rate) << name;
    EXPECT_EQ(costs(profile, name).per_op, (Curve{{0, 1us}})) << name;
  }
}

TEST_F(Profiles, SpellingAndLineEndsDoNotMatter) {
  sandbox.write("p.toml",
                "[bus]\nfifo_depth='1KiB'\nmode='pio'\n[algorithms.sha256]\nengine='host'");
  const Profile clean = load("p.toml");
  sandbox.write("p.toml",
                "\xEF\xBB\xBF[Bus]\r\n\r\nFIFO-Depth = '1 "
                "kib'\r\nMode='PIO'\r\n[Algorithms.SHA-256]\r\nEngine='Host'\r\n");
  Profile untidy = load("p.toml");
  EXPECT_NE(std::exchange(untidy.fingerprint, clean.fingerprint), clean.fingerprint);
  EXPECT_EQ(untidy, clean);
}

TEST_F(Profiles, ErrorsNameFileLineKeyAndExpectation) {
  const std::map<std::string_view, std::string_view> errors = {
      {"[device]\n\nsetup = 60",
       R"(p.toml:3: device.setup: expected a time such as "40us" (ns, us, ms, s, min or h), found "60")"},
      {"[driver]\ncal = '1us'",
       "p.toml:2: driver.cal: unknown key; expected one of call, request, copies, copy_bandwidth, "
       "max_request, init"},
      {"bus.mode = 'fast'", R"(p.toml:1: bus.mode: expected one of "dma", "pio", found "fast")"},
      {"bus.background_load = 1",
       "p.toml:1: bus.background_load: expected a number from 0 to 0.999, found 1"},
      {"bus.width = '3B'",
       R"(p.toml:1: bus.width: expected a power of two up to 4096B, found "3B")"},
      {"bus.fifo_depth = '0B'",
       R"(p.toml:1: bus.fifo_depth: expected a size of 1B or more, found "0B")"},
      {"bus = 3", "p.toml:1: bus: expected a table, found 3"},
      {"device.multipart = 'no'",
       R"(p.toml:1: device.multipart: expected true or false, without quotes, found "no")"},
      {"engines.main = 0",
       "p.toml:1: engines.main: expected a whole number from 1 to 256, found 0"},
      {"[algorithms.rsa]",
       "p.toml:1: algorithms.rsa: unknown algorithm \"rsa\"; the nearest is rsa-public, and "
       "'p11emu profiles --algorithms' lists them all"},
      {"algorithms.aes.engine = 'big'",
       R"(p.toml:1: algorithms.aes.engine: expected "main", "host" or a name from [engines], found "big")"},
      {"algorithms.dh.per_op.big = '1s'",
       R"(p.toml:1: algorithms.dh.per_op.big: expected a size as the key, as in { 1024 = "4ms" })"},
      {"device.setup = '1us'\ndevice.Setup = '2us'",
       "p.toml:2: device.Setup: given twice, in two spellings"},
      {"extends = 'p.toml'", "p.toml:1: extends: p.toml extends itself"},
      {"novelty = 1\nformat = 2",
       "p.toml:2: format: this file is for a newer p11emu; this one reads up to format 1"},
      {"calls.C_Fnd = '1s'",
       R"(p.toml:1: calls.C_Fnd: expected a function such as "C_Sign" or a glob such as "C_Find*", found "C_Fnd")"},
      {"calls.C_SubmitBatch = '1s'",
       "p.toml:1: calls.C_SubmitBatch: expected a management call; [algorithms] has the costs of "
       "this "
       "one"},
      {"calls.C_Sign = '1s'",
       "p.toml:1: calls.C_Sign: expected a management call; [algorithms] has the costs of this "
       "one"},
      {"[[faults]]\neffect = 'stall'", "p.toml:1: faults: expected a `duration` for the stall"},
      {"[[faults]]\nduration = '1s'",
       R"(p.toml:1: faults: an error has no duration; expected effect = "stall", with a `code` to fail with)"},
      {"[[faults]]\ncall = 'C_Login'\nkey_id = '01'",
       R"(p.toml:1: faults: "C_Login" has no key, so this fault could never strike)"},
      {"[[faults]]\nkey_id = 'server'",
       R"(p.toml:2: faults.key_id: expected 1 to 128 pairs of hexadecimal digits, found "server")"},
      {"[[faults]]\neffect = 'logout'\nduration = '1s'",
       "p.toml:1: faults: a logout has no duration: it lasts until the next login"},
      {"[[faults]]\neffect = 'reset'\nkeep_state = true",
       "p.toml:1: faults: `keep_state` is for an error or a stall"},
      {"[[faults]]\ncode = 'CKR_OK'",
       R"(p.toml:2: faults.code: expected an error such as "CKR_DEVICE_ERROR", or its number, found "CKR_OK")"},
  };
  for (const auto& [toml, message] : errors) {
    EXPECT_EQ(error_of(toml), message);
  }
  EXPECT_TRUE(error_of("[device]\nsetup = 60us")
                  .starts_with(R"(p.toml:2: not valid TOML at "setup = 60us": )"));
  EXPECT_TRUE(error_of("\nextends = 'pci'")
                  .starts_with(R"(p.toml:2: extends: unknown profile "pci"; the nearest is pci-)"));
}

TEST_F(Profiles, RefusesFilesPastTheLimits) {
  const std::string limit = "p.toml: expected a TOML file of at most 256 KiB and 4000 dots";
  EXPECT_EQ(error_of(std::string(300'000, '#')), limit);
  std::string deep_key;
  for (int level = 0; level < 100'000; ++level) {
    deep_key += "a.";
  }
  EXPECT_EQ(error_of(deep_key + "a = 1"), limit);
  EXPECT_THROW(std::ignore = load("/dev/zero"), BadSetting);
  EXPECT_THROW(std::ignore = load("."), BadSetting);
}

TEST_F(Profiles, ARefusalRepeatsNoControlCharacter) {
  for (const char* toml : {"a = tr\nue", "a = f\r\nalse", "a = in\x1b", R"("a\u001b\nb" = 1)"}) {
    const std::string message = error_of(toml);
    EXPECT_TRUE(message.starts_with("p.toml:1: ")) << message;
    EXPECT_EQ(message.find_first_of("\r\n\x1b"), std::string::npos) << message;
  }
}

TEST_F(Profiles, DamagedFilesLoadOrGiveOneLine) {
  const std::string whole =
      sandbox.read(source_path("tests/emulator/fixtures/profile-format-1.toml"));
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random() % 128);
    const std::string message = error_of(damaged);
    refused += message != "no error";
    EXPECT_TRUE(message == "no error" || message.starts_with("p.toml:")) << message;
    EXPECT_EQ(message.find('\n'), std::string::npos) << message;
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace p11emu::test
