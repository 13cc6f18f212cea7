#include "clients/bench/protocols/workload.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "clients/bench/protocols/link.h"
#include "emulator/config/bad_setting.h"
#include "tests/support/paths.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

using namespace clients;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> steps_of(const Workload& workload) {
  std::vector<std::string> lines;
  for (const auto& [step, times] : workload.steps) {
    lines.push_back(fmt::format("{} x {} {}B", times, step.name(), step.bytes.count()));
  }
  return lines;
}

std::vector<Workload> from_text(std::string_view text, const Parameters& changes = {}) {
  const Sandbox sandbox;
  return load_workload(sandbox.write("w.toml", text).string(), changes);
}

TEST(Workloads, OpenFormat1) {
  const auto cases =
      load_workload(source_path("tests/clients/bench/protocols/workload-format-1.toml").string());
  ASSERT_EQ(cases.size(), 2);
  const Workload& workload = cases[1];
  EXPECT_EQ(workload.variant, "cipher=des3-cbc");
  EXPECT_EQ(workload.kind, WorkloadKind::kSession);
  EXPECT_EQ(workload.payload, 1000_B);
  ASSERT_THAT(steps_of(workload),
              ElementsAre("6 x des3-cbc 400B", "3 x des3-cbc 224B", "1 x des3-cbc 100B",
                          "1 x aes-128-cbc+hmac-sha1 64B", "1 x aes-128-cbc+sha1 64B",
                          "1 x rsa-private 32B", "1 x aes-128-gcm 10B"));
  EXPECT_EQ(workload.steps[0].step.offset, 5_B);
  EXPECT_EQ(workload.steps[3].step.header, 8_B);
  EXPECT_EQ(workload.steps[3].step.batch, 10);
  EXPECT_EQ(workload.steps[5].step.key_bits, 1024);
  EXPECT_THAT(workload.steps[2].step.parts(),
              ElementsAre(testing::Pair(0, 8), testing::Pair(8, 48), testing::Pair(56, 48)));
}

TEST(Workloads, ReadAlikeAsPeopleTypeThem) {
  EXPECT_THAT(
      steps_of(from_text("\xef\xbb\xbf[Parameters]\r\nSize = 64\r\n\r\n[[Steps]]\r\n"
                         "Do = 'Digest'\r\nAlgorithm = 'SHA-256'\r\nBytes = ' $SIZE +1 kib'")
                   .at(0)),
      ElementsAre("1 x sha256 1088B"));
}

TEST(Workloads, PassAChangeOnToEveryCaseThatHasIt) {
  const auto cases = load_workload(
      "tls-session",
      {{"record", "record-tls,record-gcm"}, {"aead", "aes-256-gcm"}, {"unknown", "1,2,3"}});
  ASSERT_EQ(cases.size(), 2);
  EXPECT_THAT(steps_of(cases[1]), testing::Contains("8 x aes-256-gcm 16384B"));
}

TEST(Workloads, NameEachMistake) {
  const std::string digest = "[[steps]]\ndo = 'digest'\nalgorithm = 'sha1'\n";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "at least one table headed [[steps]]"},
           {"format = 2\n" + digest, "newer"},
           {digest, "expected the key `bytes`"},
           {digest + "bytes = '$size'", "\"$size\" is not among the [parameters]"},
           {digest + "bytes = '17MiB'", "split more with `each`"},
           {digest + "byte = 1", "w.toml:4: steps.byte: not a key"},
           {"parameters.n = '17MiB'\n" + digest + "bytes = '$n'", "it is $n, which --set changes"},
           {"kind = 'stream'\n" + digest + "bytes = 1", "needs `payload`"},
           {"[[steps]]\nworkload = 'upload'",
            "w.toml:2: steps.workload: upload has several values"},
           {digest + "bytes = 1\neach = 0", "above zero"},
           {digest + "bytes = 1\ntimes = 0", "w.toml:5"},
           {digest + "bytes = 1\nkey_bits = 8", "not a key of this step"},
           {digest + "bytes = 1\nbatch = 2\nupdates = 2", "whole operations"},
           {"[[steps]]\ndo = 'mac'\nalgorithm = 'sha1'\nbytes = 1", "hmac-sha1"},
           {"[[steps]]\ndo = 'sign'\nalgorithm = 'rsa'\nbytes = '1KiB'", "hash them first"},
           {"[[steps]]\nworkload = 'w.toml'", "include itself"},
           {"[[steps]]\nworkload = 'recrod-esp'", "the nearest is record-esp,"},
           {"[[steps]]\ndo = 'digest'\nalgorithm = 'sha265'\nbytes = 1", "unknown algorithm"},
           {"parameters.a = '" + std::string(256, ',') + "'\n" + digest, "at most 256 cases"}}) {
    EXPECT_THAT([&source = text] { from_text(source); },
                testing::ThrowsMessage<BadSetting>(HasSubstr(cause)))
        << text;
  }
}

TEST(Link, TheSlowestOfThreeLimitsAStream) {
  const Link link{ByteRate{1e6}, from_seconds(0.1), 32768_B};
  EXPECT_EQ(limit_of_stream(ByteRate{5e6}, link).name, "window");
  EXPECT_DOUBLE_EQ(limit_of_stream(ByteRate{5e6}, link).rate.per_second, 327680);
  EXPECT_EQ(limit_of_stream(ByteRate{1e5}, link).name, "device");
  EXPECT_EQ(limit_of_stream(ByteRate{5e6}, Link{ByteRate{1e6}}).name, "link");
  EXPECT_EQ(needed_to_fill(ByteRate{10}, ByteRate{3}), 4);
  EXPECT_EQ(needed_to_fill(ByteRate{10}, ByteRate{30}), 1);
}

}  // namespace
}  // namespace p11emu::test
