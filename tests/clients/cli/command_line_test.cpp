#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "clients/cli/commands/commands.h"
#include "common/text/text.h"
#include "tests/clients/support/command_test.h"
#include "version.h"

namespace p11emu::test {
namespace {

using CommandLine = CommandTest;

TEST_F(CommandLine, EveryCommandsHelpHasAnExampleOfIt) {
  const std::function<void(const clients::Command&, const std::string&)> check =
      [&](const clients::Command& command, const std::string& path) {
        const std::string help = p11emu(path + " --help");
        EXPECT_THAT(help, testing::ContainsRegex("Example:\n  p11emu" + path + "[ \n]"));
        // In one piece, so that it can be pasted.
        EXPECT_THAT(help, testing::EndsWith("\n  " + command.example + "\n"));
        for (const auto& subcommand : command.subcommands) {
          check(subcommand, path + " " + subcommand.name);
        }
      };
  check(clients::all_commands(), "");
  EXPECT_EQ(p11emu("--version"), std::string("p11emu ") + kVersion + "\n");
}

TEST_F(CommandLine, MisuseIsOneLineAndStatusTwo) {
  expect_error("", 2, "name a command: bench");
  expect_error("trace a.trace b.trace", 2, "\"b.trace\" was not expected; try it as in: p11emu");
  expect_error("token init", 2, "--label is required; try it as in: p11emu token init");
  expect_error("trace", 2, "FILE is required");
  expect_error("run --p11-kit=3 -- true", 2, "--p11-kit takes no value");
  expect_error("top --interval", 2, "--interval needs a value");
  expect_error("top --interval 1s --interval 2s", 2, "--interval may be given only once");
  expect_error("bench dual --colour", 2, "see 'p11emu bench dual --help'");
  expect_error("bench --format xml", 2, "--format: expected table, json or csv");
  expect_error("bench --budget 20", 2, "--budget: ");
  expect_error("bench --budget 0s", 2, "above zero");
  expect_error("bench --slot one", 2, "--slot: expected a whole number");
  expect_error("bench --algorithms sha256,rsa-private", 2, "\"rsa-private\"");
  expect_error("bench --key mykey", 2, "--key: expected a URI");
  expect_error("bench --key pkcs11:objcet=a", 2, "unknown attribute");
  expect_error("profiles --html x.html", 2, "--html");
}

TEST_F(CommandLine, AMistypedNameGetsTheNearestAndNotAList) {
  expect_error("bnech -- sh app.sh", 2, "unknown command \"bnech\"; the nearest is bench (see");
  expect_error("token lsit", 2, "the nearest is list (see 'p11emu token --help')");
  expect_error("bench daul", 2, "the nearest is dual");
  expect_error("run --profil=none -- true", 2, "option \"--profil\"; the nearest is --profile");
  expect_error("token init --lable demo", 2, "the nearest is --label");
  expect_error("explain --algorithm sha265 --bytes 1", 2,
               "is sha256, and 'p11emu profiles --algorithms' lists them all");
  expect_error("size --algorithm ecdsa-sing --rate 1/s", 2, "the nearest is ecdsa-sign, and");
  expect_error("profiles yubihsm", 1, "the nearest is yubihsm2, and 'p11emu profiles' lists");
  expect_error("size --algorithm RSA-sign --rate 1/s", 2, "the nearest is rsa-private, and");
  sandbox.write("twin.toml", "");
  expect_error("profiles twin", 1, "for the file, write \"twin.toml\"");
  expect_error("check --profile yubihsm2, nethsm -- true", 2, "write the list without spaces");
  EXPECT_EQ(p11emu("help token init"), p11emu("token init --help"));
  expect_error("profiles luna", 1, "the nearest is luna-a790");
  expect_error("profiles mine.toml", 1, "there is no profile file \"mine.toml\"");
  sandbox.write("mine.toml", "[mechansims]");
  expect_error("profiles mine.toml", 1, "mechansims: unknown key; the nearest is mechanisms\n");
}

TEST_F(CommandLine, HelpWrapsItsRowsAndLosesNoWord) {
  const std::string help = p11emu("check --help");
  EXPECT_THAT(help, HasSubstr("Usage: p11emu check [OPTIONS] -- [COMMAND...]\n"));
  EXPECT_THAT(help, Not(testing::ContainsRegex("[^\n]{101}")));
  const std::string flowing = fmt::to_string(fmt::join(words_of(help, " \n"), " "));
  for (const clients::Option& option : clients::check_command().options) {
    EXPECT_THAT(flowing, HasSubstr(option.help));
  }
}

TEST_F(CommandLine, AProgramKeepsItsOptionsEvenWithoutDashes) {
  EXPECT_EQ(sandbox.run("$P11EMU run echo a --format json -- check").out,
            "a --format json -- check\n");
  EXPECT_THAT(sandbox.run("$P11EMU check --profile none true --format json").out,
              testing::StartsWith("No call was seen"));
}

TEST_F(CommandLine, FailureIsOneLineAndStatusOne) {
  expect_error("bench --module missing.so", 1, "missing.so");
  expect_error("bench --profile missing", 1, "unknown profile \"missing\"");
  expect_error("profiles >/dev/full", 1, "cannot write to standard output");
  sandbox.use_profile("[device]\nsetpu = '1us'");
  expect_error("bench", 1, "profile.toml:2");
}

TEST_F(CommandLine, AnUnwritableReportFailsBeforeAnythingElse) {
  expect_error("bench --module missing.so --html no/such/folder.html", 1, "no/such/folder.html");
  expect_error("bench --module missing.so --html .", 1, "Is a directory");
}

TEST_F(CommandLine, AFailedRunLeavesReportsAsTheyWere) {
  sandbox.write("old.html", "old");
  expect_error("bench --module missing.so --html old.html", 1, "missing.so");
  expect_error("bench --module missing.so --html new.html", 1, "missing.so");
  EXPECT_EQ(sandbox.read("old.html"), "old");
  EXPECT_FALSE(exists(sandbox.path("new.html")));
}

using Explain = CommandTest;

// The worked example of the model.
TEST_F(Explain, AddsUpTheTerms) {
  const auto fields = json("explain --profile pci-3des --algorithm des3-cbc --bytes 4KiB");
  EXPECT_NEAR(fields.number("/seconds"), 425.75e-6, 0.005e-6);
  EXPECT_NEAR(fields.number("/bus_seconds"), 77.42e-6, 0.005e-6);
  EXPECT_NEAR(fields.number("/compute_seconds"), 341.33e-6, 0.005e-6);
  double sum = 0;
  for (const std::string index : {"0", "1", "2", "3"}) {
    sum += fields.number("/terms/" + index + "/term_seconds");
  }
  EXPECT_DOUBLE_EQ(sum, fields.number("/seconds"));
}

TEST_F(Explain, PricesAKeySizeUnderTheConfiguredProfile) {
  sandbox.use_profile("algorithms.rsa-private.per_op = { 1024 = '4ms', 2048 = '25ms' }");
  EXPECT_DOUBLE_EQ(json("explain --algorithm rsa-private").number("/seconds"), 0.025);
  EXPECT_DOUBLE_EQ(json("explain --algorithm rsa-private --key-bits 1024").number("/seconds"),
                   0.004);
  EXPECT_THAT(p11emu("explain --algorithm sha1 --bytes 1"), HasSubstr("no price"));
}

TEST_F(Explain, RefusesWhatItCannotAnswer) {
  sandbox.use_profile("algorithms.aes-gcm.supported = false\ndriver.max_request = '16B'");
  expect_error("explain --algorithm aes-256-gcm --bytes 1", 1, "does not support aes-256-gcm");
  expect_error("explain --algorithm sha256", 2, "--bytes is required");
  expect_error("explain --algorithm sha256 --bytes 10GB", 2, "at most 256 MiB");
  expect_error("explain --algorithm aes-128-cbc --bytes 16 --key-bits 256", 2, "128 bits");
  expect_error("explain --algorithm rsa-private --key-bits 0", 2, "--key-bits");
}

using Profiles = CommandTest;

TEST_F(Profiles, ListsTheShippedOnes) {
  EXPECT_THAT(p11emu("profiles"),
              testing::AllOf(HasSubstr("\n  none "), HasSubstr("\n  pci-3des ")));
}

TEST_F(Profiles, OpensWithItsAnswerAndEndsWithTheSource) {
  EXPECT_THAT(p11emu("profiles"), testing::ContainsRegex("^[0-9]+ profiles are shipped"));
  sandbox.write("mine.toml",
                "description = 'My card'\nsource = 'A leaflet'\n"
                "[rules.never]\nwhen.call = 'C_Sign'\nrefuse = 'CKR_DEVICE_ERROR'");
  const std::string text = p11emu("profiles mine.toml");
  EXPECT_THAT(text, testing::StartsWith("mine.toml is a valid profile, with 1 rule: My card.\n"));
  EXPECT_THAT(text, HasSubstr("Note: The source of mine.toml: A leaflet\n"));
}

TEST_F(Profiles, ListsTheAlgorithms) {
  EXPECT_THAT(p11emu("profiles --algorithms --format csv"),
              HasSubstr("\naes-128-cbc,\"aes-cbc, aes, cipher, default\"\n"));
  expect_error("profiles --algorithms none", 2, "name none");
}

TEST_F(Profiles, ChecksAndShowsNamedOnes) {
  sandbox.write("mine.toml",
                "description = '=mine'\nalgorithms.aes.throughput = '8MB/s'\n"
                "algorithms.rsa-private.per_op = '4ms'");
  const auto fields = json("profiles none mine.toml");
  EXPECT_EQ(fields.text("/profiles/0/aes_bytes_per_second"), "null");
  EXPECT_DOUBLE_EQ(fields.number("/profiles/1/aes_bytes_per_second"), 8e6);
  EXPECT_DOUBLE_EQ(fields.number("/profiles/1/rsa_signatures_per_second"), 250);
  EXPECT_THAT(p11emu("profiles mine.toml --format csv"), HasSubstr(",'=mine,"));

  sandbox.write("bad.toml", "\nbus.bandwidth = 5");
  expect_error("profiles none bad.toml", 1, "bad.toml:2");
}

}  // namespace
}  // namespace p11emu::test
