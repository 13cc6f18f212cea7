#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "clients/calibrate/tables/read_table.h"
#include "tests/support/paths.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

// Each sample as "algorithm[/key bits] bytes microseconds", then the notes; or else the error.
std::string read(const std::string& text) {
  try {
    const clients::Samples samples = clients::read_table(Sandbox().write("t.csv", text));
    std::vector<std::string> parts;
    for (const clients::Sample& row : samples.rows) {
      parts.push_back(fmt::format("{}{} {} {:.5g}", row.algorithm.name(),
                                  row.key_bits == 0 ? "" : fmt::format("/{}", row.key_bits),
                                  row.size.count(), row.time.count() / 1000));
    }
    parts.insert(parts.end(), samples.notes.begin(), samples.notes.end());
    return fmt::format("{}", fmt::join(parts, "; "));
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

TEST(Tables, AsPeopleSaveThem) {
  std::string utf16 = "\xff\xfe";
  for (const char letter :
       "algorithm\tbytes\tseconds\r\nsha256\t16\t0.0000525\r\nsha256\t2048\t0.00125"s) {
    utf16 += {letter, '\0'};
  }
  for (
      const std::string& text : std::vector<std::string>{
          "algorithm,bytes,seconds\nsha256,16,0.0000525\nsha256,2048,0.00125\n",
          "\ufeffAlgorithm;Bytes;Seconds\r\nSHA-256;16;5,25E-05\r\n;;\r\nSHA256;2.048;0,00125\r\n",
          "My card, "
          "\"new\"\n\nSECONDS\tnote\tALGORITHM\tBYTES\r5.25e-5\t\"a\nb\"\tsha256\t16\r0."
          "00125\t\tsha256\t2 048",
          R"("algorithm","bytes","seconds")"
          "\n"
          R"("sha256","16","0,0000525")"
          "\n"
          R"("sha256","2,048","0,00125")",
          ",algorithm, size (bytes), time [\xb5s],\n,sha256, 16, 52.5,\n,sha256, 2048.0, 1250,\n",
          "algorithm,size,time\nsha256,16 B,52.5 µs\nalgorithm,size,time\nsha256,2KiB,1.250ms\n",
          "algorithm;size;time_ms\nsha256;16;0,0525\nsha256;2048;1,250\n",
          "algorithm bytes seconds\nsha256 16 0.0000525\nsha256  2048 0.00125\n",
          R"([{"algorithm": "sha256", "bytes": 16, "seconds": 5.25e-5}, {"algorithm": "sha256", "bytes": 2048, "seconds": 0.00125}])",
          "```json\n// Mine\n"
          R"({"format_version": "1", "measurements": [{"algorithm": "sha256", "bytes": "16", "us": "52.5"}, {"algorithm": "sha256", "bytes": 2048, "us": 1250}]})"
          "\n```\n",
          utf16}) {
    EXPECT_EQ(read(text), "sha256 16 52.5; sha256 2048 1250") << text;
  }
}

TEST(Tables, SayWhichRowsTheyLeaveOut) {
  EXPECT_EQ(read("algorithm,bytes,seconds\nsha1,16,1\nsha1,64,n/a\nMeasured in May\nTotal,80,1\n"),
            "sha1 16 1e+06; Left out, as they hold no time of one operation: line 3, 4, 5.");
}

TEST(Tables, SkipUnknownAlgorithmsAndNameThem) {
  EXPECT_THAT(read("algorithm,bytes,seconds\nrc4,16,1\n,64,2\nsha1,16,1\nrsa-sha256,16,1\n"),
              testing::StartsWith("sha1 16 1e+06; Left out, as profiles have no such algorithm: "
                                  R"("rc4", "rsa-sha256".)"));
}

TEST(Tables, NameAlgorithmsInManyWays) {
  const std::string guess =
      R"(; Taken to be signing, as the name does not say "sign" or "verify": line 2.)";
  for (const auto& [name, algorithm, note] : std::vector<std::array<std::string, 3>>{
           {"CKM_SHA256", "sha256"},
           {"ckm_sha_1_hmac", "hmac-sha1"},
           {"SHA256_HMAC", "hmac-sha256"},
           {"CKM_AES_CBC_PAD", "aes-cbc"},
           {"CKM_RSA_PKCS", "rsa-private", guess},
           {"CKM_RSA_PKCS (3072 bits)", "rsa-private/3072", guess},
           {"rsa-2048", "rsa-private/2048", guess},
           {"RSA1024 verify", "rsa-public/1024"},
           {"rsa-private-4096", "rsa-private/4096"},
           {"RSA PKCS1 2048 decrypt", "rsa-private/2048"},
           {"ECDSA P-384 sign", "ecdsa-sign/384"},
           {"ecdsa-verify secp256r1", "ecdsa-verify/256"},
           {"Ed448 sign", "eddsa-sign/448"},
           {"X25519", "ecdh/256"}}) {
    EXPECT_EQ(read("algorithm,bytes,us\n" + name + ",32,5\n"), algorithm + " 32 5" + note);
  }
  EXPECT_THAT(read("algorithm,bytes,us\nrsa-2048 sign/verify,32,5\n"),
              HasSubstr("no such algorithm"));
}

TEST(Tables, MergedCellsRepeatTheOnesAbove) {
  EXPECT_EQ(
      read("algorithm,key_bits,bytes,us\nCKM_AES_CBC,256,16,1\n,,64,2\n,128,16,3\n"
           "sha1,,,\n,,16,4\n,,,99\nrsa-private,1024,,5\n,2048,,6\n"),
      "aes-256-cbc 16 1; aes-256-cbc 64 2; aes-128-cbc 16 3; sha1 16 4; rsa-private/1024 0 5; "
      "rsa-private/2048 0 6; Left out, as they hold no time of one operation: line 5, 7.; "
      "An empty algorithm cell was taken to repeat the one above: line 3, 4, 6, 9.");
}

TEST(Tables, ErrorsNameTheLineAndTheCause) {
  const std::string header = "algorithm,bytes,seconds\n";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "t.csv: found no times"},
           {"algorithm,bytes\nsha1,16\n", "columns algorithm, bytes and seconds"},
           {header, "no row has"},
           {"algorithm,bytes,ops,seconds\nsha1,16,900,3\n", "the time of one operation"},
           {header + "sha1,16,0,5\n", "line 2: it has more cells than the header"},
           {header + "\nsha7,16,1\n", R"(no such algorithm: "sha7")"},
           {header + "\n,16,1\n", "line 3: its algorithm cell is empty"},
           {"algorithm,bytes,seconds,bits\nrsa-2048,,1,1024\n", "does not have a key of 1024 bits"},
           {header + "sha1,16,0\n", "above zero"},
           {header + "sha1,16,-1\n", "line 2: expected a time from 0s"},
           {header + "sha1,16,nan\n", "expected a number"},
           {header + "sha1,16.5,1\n", "whole number of bytes"},
           {header + "sha1,,1\n", "expected a number"},
           {"algorithm;bytes;ms\nsha1;16;1,250\n", R"("1,250" is ambiguous: write 1.2500 or 1250)"},
           {"algorithm;bytes;ms\nsha1;16;1.250\n", R"("1.250" is ambiguous)"},
           {"algorithm,bytes,time\nsha1,16,5\n", "has no unit"},
           {"algorithm,bytes,seconds,ms\n", "mean the same"},
           {"algorithm,bytes,seconds,samples_format\nsha1,16,1,2\n", "newer p11emu"},
           {R"({"format_version": 2})", "newer p11emu"},
           {R"({"fits": )", "starts like JSON"},
           {"PK\3\4\0"s, "workbook"},
           {"sha1 12.5k 50.0k\n", "2 rates for 0 sizes"},
           {"Forked child 0\n", "-multi"}}) {
    EXPECT_THAT(read(text), HasSubstr(cause)) << text;
  }
}

TEST(Tables, SamplesOfFormat1Open) {
  EXPECT_EQ(read(Sandbox().read(source_path("tests/calibrate/fixtures/samples-format-1.csv"))),
            "sha256 16 83; sha256 1024 117; rsa-private/1024 32 4084");
}

TEST(OpensslSpeed, InEveryDialect) {
  for (const char* text :
       {"Doing des ede3 for 3s on 16 size blocks: 30000 des ede3's in 3.00s\n"
        "Doing des ede3 for 3s on 64 size blocks: 15000 des ede3's in 3.00s\n"
        "type 16 bytes 64 bytes\ndes ede3 160.00k 320.00k\n",
        "Doing DES-EDE3-CBC ops for 3s on 16 size blocks: 30000 DES-EDE3-CBC ops in 3.00s\n"
        "Doing DES-EDE3-CBC ops for 3s on 64 size blocks: 15000 DES-EDE3-CBC ops in 3.00s\n",
        "Doing des ede3 20000 times on 16 size blocks: 20000 des ede3's in 2.00s\n"
        "Doing des ede3 5000 times on 64 size blocks: 5000 des ede3's in 1.00s\n",
        "On Monday, you wrote:\r\n> > Doing des-ede3-cbc for 3s on 16 size blocks: 30000\r\n"
        "> > des-ede3-cbc's in 3.00s\r\n> > type   16 bytes   64\r\n> > bytes\r\n"
        "> > des-ede3-cbc  160.00k\r\n> > 320.00k\r\nI paid 2k\r\n",
        "[me@box ~]$ openssl speed -elapsed\nThe 'numbers' are in 1000s of bytes per second "
        "processed.\n"
        "type  16 bytes  64 bytes  256 bytes\ndes ede3  160.00k  320.00k  0.00\n",
        "+DT:des ede3:3:16\n+R:30000:des ede3:3.000000\n+H:16:64\n+F:9:des "
        "ede3:160000.00:320000.00\n"}) {
    EXPECT_EQ(read(text), "des3-cbc 16 100; des3-cbc 64 200") << text;
  }
}

TEST(OpensslSpeed, PublicKeyTables) {
  EXPECT_EQ(read("-elapsed\n                  sign    verify    sign/s verify/s\n"
                 "rsa 2048 bits 0.812500s 0.000015s      1.2  64000.0\n"
                 " 256 bit ecdsa (nistp256)   0.0000s   0.0001s  40000.0  10000.0\n"
                 " 256 bits ecdsa (brainpoolP256r1)   0.0005s   0.0005s   2000.0   2000.0\n"
                 " 253 bits ecdh (X25519)   0.0000s  25000.0\n"
                 "rsa  1024 bits 0.000100s 0.000010s 0.000011s 0.000125s 10000.0 100000.0 90909.1 "
                 "8000.0\n"),
            "rsa-private/2048 0 8.125e+05; rsa-public/2048 0 15.625; ecdsa-sign/256 0 25; "
            "ecdsa-verify/256 0 100; ecdh/256 0 40; rsa-private/1024 0 100; rsa-public/1024 0 10");
  for (const char* text :
       {"Doing 512 bit private rsa's for 10s: 5000 512 bit private RSA's in 10.00s\n"
        "Doing 512 bits public rsa verify ops for 10s: 50000 512 bits public RSA verify ops in "
        "10.00s\n",
        "+DTP:512:private:rsa:1\n+R1:500:512:1.00\n+DTP:512:public:rsa:1\n+R2:5000:512:1.00\n",
        "-elapsed\n+F2:0:512:500.000000:5000.000000\n",
        "-elapsed\n+F2:0:512:0.002000:0.000200\n"}) {
    EXPECT_EQ(read(text), "rsa-private/512 0 2000; rsa-public/512 0 200") << text;
  }
}

TEST(OpensslSpeed, WarnsOfProcessorTimeAndUnknownAlgorithms) {
  EXPECT_THAT(read("Doing sha1 for 3s on 16 size blocks: 30000 sha1's in 0.05s\n"
                   "type 16 bytes\nsha1 9600.00k\n"),
              testing::StartsWith("sha1 16 100; openssl speed ran without -elapsed"));
  EXPECT_THAT(
      read("type 16 bytes\nhmac(md5) 160.00k\nrc4 5.00k\n"),
      testing::AllOf(HasSubstr("hmac-md5 16 100; Nothing shows that"), HasSubstr("\"rc4\"")));
}

TEST(Tables, DamagedOnesGiveSamplesOrOneLine) {
  std::mt19937 random(1);
  for (const std::string whole :
       {"algorithm;size (KiB);ms;key_bits\n\"sha1\";1,5;1.024,5;\nrsa-private;1;2;1024\n",
        "Doing sha1 for 3s on 16 size blocks: 3 sha1's in 3.00s\ntype 16 bytes\nsha1 1.0k\n"
        "rsa 512 bits 0.1s 0.1s 10.0 "
        "10.0\n+H:16\n+F:1:md5:5\n+F2:0:512:1:2\n+DTP:5:sign:dsa:1\n+R1:5:5:1\n"}) {
    for (int round = 0; round < 100; ++round) {
      std::string text = whole;
      text.erase(random() % text.size(), random() % 12);
      text[random() % text.size()] = whole[random() % whole.size()];
      const std::string result = read(text);
      EXPECT_TRUE(!result.empty() && result.find('\n') == std::string::npos) << text;
    }
  }
}

}  // namespace
}  // namespace p11emu::test
