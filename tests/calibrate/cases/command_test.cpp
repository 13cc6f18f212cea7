#include "tests/clients/support/command_test.h"

#include <fmt/core.h>

#include <random>

#include "emulator/config/profile_reader.h"
#include "tests/support/paths.h"

namespace p11emu::test {
namespace {

class Calibrate : public CommandTest {
 protected:
  Calibrate() {
    sandbox.write("t.csv",
                  "algorithm,bytes,seconds\nsha1,100,0.00011\nsha1,1000,0.0002\nsha1,10000,0.0011\n"
                  "aes-128-cbc,16,0.001\n");
  }

  double seconds(const std::string& profile, const std::string& algorithm, int bytes) {
    return json("explain --profile " + profile + " --algorithm " + algorithm + " --bytes " +
                std::to_string(bytes))
        .number("/seconds");
  }
};

TEST_F(Calibrate, WritesAProfileThatLoads) {
  const auto report = json("calibrate --from t.csv -o out.toml --html out.html");
  EXPECT_LT(report.number("/median_error"), 1e-4);
  EXPECT_LT(report.number("/median_held_out_error"), 1e-4);
  EXPECT_NEAR(report.number("/fits/0/bytes_per_second"), 1e7, 100);
  EXPECT_NEAR(seconds("out.toml", "sha1", 5000), 0.0006, 1e-8);
  EXPECT_THAT(sandbox.read("out.toml"),
              testing::AllOf(testing::StartsWith("format = 1\n"), Not(HasSubstr("correction"))));
  EXPECT_THAT(sandbox.read("out.html"), HasSubstr("Residuals"));
}

TEST_F(Calibrate, OpensWithWhatItWroteAndHowFarToTrustIt) {
  EXPECT_THAT(p11emu("calibrate --from t.csv -o out.toml"),
              testing::ContainsRegex(
                  "^The profile out.toml prices 2 algorithms. At sizes that were held out [^\n]*"
                  " For aes-128-cbc, trust it only near the table's sizes.\n"));
  EXPECT_THAT(
      p11emu("calibrate --from t.csv -o out.toml --algorithms aes"),
      testing::StartsWith("The profile out.toml prices 1 algorithm. The table has too few sizes"));
}

TEST_F(Calibrate, WarnsOfLargeErrors) {
  const auto warning = testing::AnyOf(HasSubstr("off the time"), HasSubstr("are predicted"));
  EXPECT_THAT(output_of("$P11EMU calibrate --from t.csv -o out.toml"), Not(warning));
  // No correction applies to random bytes, which are no input.
  sandbox.write("steps.csv",
                "algorithm,bytes,us\nrandom,16,40\n,64,40\n,256,120\n,1024,260\n,2048,270\n");
  EXPECT_THAT(output_of("$P11EMU calibrate --from steps.csv -o out.toml"),
              testing::AllOf(HasSubstr("random: the profile is"), HasSubstr("are predicted")));
  sandbox.write("flat.csv", "algorithm,bytes,us\nsha1,16,1000\nsha1,64,990\n");
  EXPECT_THAT(output_of("$P11EMU calibrate --from flat.csv -o out.toml"), HasSubstr("do not rise"));
  EXPECT_TRUE(parse_profile(sandbox.read("out.toml"), "out")[Algorithm("sha1")].is_unpriced());
}

TEST_F(Calibrate, NarrowsATableAndReadsAPipe) {
  EXPECT_THAT(output_of("cat t.csv | $P11EMU calibrate --from - -o out.toml --algorithms aes"),
              testing::AllOf(HasSubstr("aes-128-cbc"), Not(HasSubstr("sha1"))));
  expect_error("calibrate --from t.csv -o out.toml --algorithms sha2", 2,
               "the table has no \"sha2\"; the nearest is sha1");
}

TEST_F(Calibrate, KeepsAFilesNameAsText) {
  const std::string name = "a\"\\\n[device]\n\xff.csv";
  sandbox.write("in/" + name, sandbox.read("t.csv"));
  p11emu("calibrate --from in/* -o out.toml");
  EXPECT_THAT(json("profiles out.toml").text("/profiles/0/description"),
              HasSubstr("a\"\\ [device] \ufffd.csv"));
}

TEST_F(Calibrate, LosesNothingOnErrors) {
  sandbox.write("out.toml", "# mine\n");
  sandbox.write("bad.csv", "algorithm,bytes,seconds\nsha1,16,soon\n");
  const std::string files = output_of("ls -A; cat out.toml t.csv");
  expect_error("calibrate --from bad.csv -o out.toml", 1, "bad.csv: line 2");
  expect_error("calibrate --from none.csv -o out.toml", 1, "No such file");
  expect_error("calibrate --from t.csv -o ./t.csv", 2, "the table itself");
  expect_error("calibrate --from t.csv --module $SOFTHSM -o out.toml", 2, "not both");
  expect_error("calibrate --algorithms rsa-privat -o out.toml", 2, "the nearest is rsa-private,");
  // Before the module is even loaded.
  expect_error("calibrate --module none.so -o missing/out.toml", 1, "cannot write");
  expect_error("calibrate --from t.csv -o -", 1, "name a file");
  expect_error("calibrate --module none.so -o home", 1, "Is a directory");
  EXPECT_EQ(output_of("ls -A; cat out.toml t.csv"), files);
}

TEST_F(Calibrate, ALargeScatteredTableGivesAProfileThatLoads) {
  std::mt19937 random(1);
  std::normal_distribution scatter(1.0, 0.03);
  std::string table = "algorithm,bytes,us\n";
  // 24 ciphers at 64 sizes.
  for (const Algorithm algorithm : Algorithm::all()) {
    for (int bytes = 256; algorithm.index() > 1 && algorithm.index() < 26 && bytes <= 64 * 256;
         bytes += 256) {
      const std::string row = fmt::format("{},{},{:.4f}\n", algorithm.name(), bytes,
                                          (100 + bytes / 10.0) * scatter(random));
      // Repeats spare the slow search for outliers.
      table += row + row + row;
    }
  }
  sandbox.write("large.csv", table);
  p11emu("calibrate --from large.csv -o out.toml");
  EXPECT_NEAR(seconds("out.toml", "aes-128-cbc", 5000), 600e-6, 60e-6);
}

TEST_F(Calibrate, KeepsTheOldProfileIfTheNewOneWouldBeWrong) {
  sandbox.write("out.toml", "# mine\n");
  sandbox.write("steep.csv", "algorithm,bytes,ms\nrsa-1024 sign,,1\nrsa-1025 sign,,1000\n");
  expect_error("calibrate --from steep.csv -o out.toml", 1, "is left as it was");
  sandbox.write("two.csv", "algorithm,bytes,ms\nsha1,16,1\nsha1,16,5\n");
  expect_error("calibrate --from two.csv -o out.toml", 1, "sha1 has two times at 16 B");
  EXPECT_EQ(sandbox.read("out.toml"), "# mine\n");
}

TEST_F(Calibrate, ATableGivesAPriceOnlyToWhatItShows) {
  p11emu("calibrate --from t.csv -o out.toml");
  const Profile profile = parse_profile(sandbox.read("out.toml"), "out.toml");
  EXPECT_EQ(profile.timing.known, rules::Known::kMeasured);
  EXPECT_THAT(profile.timing.assumed, testing::ElementsAre("engines"));
  // The table's cipher has one size only.
  for (const Algorithm algorithm : Algorithm::all()) {
    EXPECT_EQ(profile[algorithm].is_unpriced(), algorithm != "sha1") << algorithm.name();
  }
}

TEST_F(Calibrate, ReadsBenchOutputInEachFormat) {
  for (const std::string command : {"bench", "bench overhead"}) {
    for (const std::string format : {"table", "json", "csv"}) {
      p11emu(command + " --profile pci-3des --budget 2s --format " + format + " >bench.out");
      const auto report = json("calibrate --from bench.out -o out.toml");
      EXPECT_EQ(report.text("/fits/0/algorithm"), "sha256");
      // A time that was read, since on a busy machine a fit has no lower bound.
      EXPECT_GE(report.number("/measurements/0/seconds"), 80e-6) << command << format;
    }
  }
}

TEST_F(Calibrate, ReadsThisMachinesOpenssl) {
  output_of("openssl speed -elapsed -seconds 1 -bytes 64 sha256 >speed.txt 2>&1");
  EXPECT_EQ(json("calibrate --from speed.txt -o out.toml").number("/measurements/0/bytes"), 64);
}

TEST_F(Calibrate, LeavesATokenAsItWasAndSavesItsSamples) {
  make_softhsm_token("a \"b\"");
  const std::string objects = "find softhsm -name '*.object' | sort";
  const std::string before = output_of(objects);
  const auto live = json("calibrate --module $SOFTHSM --pin 1234 --budget 2s -o twin.toml");
  EXPECT_EQ(output_of(objects), before);
  EXPECT_EQ(json("profiles twin.toml").text("/profiles/0/description"),
            "A twin of the token \"a \"b\"\"");
  EXPECT_EQ(json("calibrate --from twin.samples.csv -o again.toml").text("/measurements/1/bytes"),
            live.text("/measurements/1/bytes"));
  expect_error("calibrate --module $SOFTHSM --pin 4321 -o twin.toml", 1, "cannot log in");
}

TEST_F(Calibrate, MeasuresDevicesWithRulesAndLeavesTheUsersTokenAlone) {
  p11emu("token init --label mine --pin 1234 --so-pin 5678");
  const std::string tokens = output_of("$P11EMU token list");
  for (const std::string device : {"yubihsm2", "aws-cloudhsm"}) {
    json("calibrate --profile " + device +
         " --pin 1234 --algorithms ecdsa-sign --budget 4s -o twin.toml");
    EXPECT_GE(seconds("twin.toml", "ecdsa-sign", 32), seconds(device, "ecdsa-sign", 32) * 0.9);
  }
  EXPECT_EQ(output_of("$P11EMU token list"), tokens);
}

TEST_F(Calibrate, SaysFirstThatTheSurveyWasCutShort) {
  // The prices come first, and take all of so short a budget.
  const std::string report =
      p11emu("calibrate --profile pci-3des --algorithms sha256 --budget 2s -o twin.toml");
  EXPECT_THAT(report.substr(0, report.find("\n\n")), HasSubstr("The survey was cut short"));
}

TEST_F(Calibrate, UsesTheNamedPrivateKey) {
  make_softhsm_token();
  output_of(
      "pkcs11-tool --module $SOFTHSM --login --pin 1234 --keypairgen --key-type EC:secp384r1 "
      "--label mine --id 01");
  const auto report = json(
      "calibrate --module $SOFTHSM --pin 1234 --key pkcs11:object=mine "
      "--algorithms ecdsa-sign --budget 1s -o twin.toml");
  EXPECT_EQ(report.number("/fits/0/key_bits"), 384);
  EXPECT_FALSE(report.has("/fits/1/algorithm"));
}

TEST_F(Calibrate, TheExamplesRun) {
  const auto run = [&](const std::string& name) {
    return output_of("BUDGET=1s '" + source_path("clients/examples/" + name).string() + "'");
  };
  EXPECT_THAT(run("recover.sh"), testing::ContainsRegex("setup +200us +[0-9]"));
  EXPECT_THAT(run("twin.sh"), testing::ContainsRegex("Mechanisms, twin +[0-9]+"));
}

}  // namespace
}  // namespace p11emu::test
