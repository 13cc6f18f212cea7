#include "emulator/config/settings.h"

#include <gtest/gtest.h>

#include "tests/support/paths.h"
#include "tests/support/profiles.h"

namespace p11emu::test {
namespace {

std::string settings_error() {
  try {
    read_settings();
  } catch (const BadSetting& bad) {
    return bad.what();
  }
  return "no error";
}

TEST(Settings, DefaultToNoDeviceAndTheXdgFolder) {
  Sandbox sandbox;
  sandbox.set("P11EMU_TOKEN_DIR", "");
  const Settings settings = read_settings();
  EXPECT_EQ(settings.profile.name, "none");
  EXPECT_EQ(settings.token_dir, sandbox.path("data/p11emu/tokens"));
  EXPECT_FALSE(settings.backend);
  EXPECT_EQ(settings.coalesce, 0_B);

  sandbox.set("XDG_DATA_HOME", std::nullopt);
  EXPECT_EQ(read_settings().token_dir, sandbox.path("home/.local/share/p11emu/tokens"));
}

TEST(Settings, Format1OpensWholeWithPathsRelativeToTheFile) {
  Sandbox sandbox;
  const auto folder = source_path("tests/emulator/fixtures");
  sandbox.set("P11EMU_TOKEN_DIR", std::nullopt);
  sandbox.set("P11EMU_CONF", folder / "config-format-1.toml");
  const Settings settings = read_settings();
  EXPECT_EQ(settings.profile.description, "Every key");
  EXPECT_EQ(settings.token_dir, folder / "tokens");
  EXPECT_EQ(settings.backend, folder / "config-format-1.toml");
  EXPECT_EQ(settings.coalesce, 4096_B);
}

TEST(Settings, TheEnvironmentOverridesTheFileKeyByKey) {
  Sandbox sandbox;
  sandbox.write("config/p11emu/config.toml",
                "profile = 'pci-3des'\ncoalesce = 512\ntoken_dir = '~/t'");
  sandbox.set("P11EMU_PROFILE", "pci-pio");
  sandbox.set("P11EMU_TOKEN_DIR", std::nullopt);
  const Settings settings = read_settings();
  EXPECT_EQ(settings.profile.name, "pci-pio");
  EXPECT_EQ(settings.coalesce, 512_B);
  EXPECT_EQ(settings.token_dir, sandbox.path("home/t"));

  sandbox.set("P11EMU_COALESCE", "Off");
  EXPECT_EQ(read_settings().coalesce, 0_B);
}

TEST(Settings, ErrorsNameTheVariableOrTheLine) {
  Sandbox sandbox;
  const std::string file = sandbox.write("config/p11emu/config.toml", "\ncoalesce = '2GiB'");
  EXPECT_EQ(settings_error(), file + R"(:2: coalesce: expected at most 1 GiB, found "2GiB")");

  sandbox.set("P11EMU_BACKEND", "missing.so");
  EXPECT_EQ(settings_error(),
            R"(P11EMU_BACKEND: expected the path of a PKCS#11 module, found no file "missing.so")");

  sandbox.set("P11EMU_PROFILE", "pci");
  EXPECT_TRUE(settings_error().starts_with("P11EMU_PROFILE: unknown profile"));

  sandbox.set("P11EMU_CONF", "missing.toml");
  EXPECT_EQ(settings_error(), "missing.toml: cannot be read: No such file or directory");
}

}  // namespace
}  // namespace p11emu::test
