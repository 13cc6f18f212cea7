// Verifying a signed upload of 1.5 MB, and how RSA's time grows with the key.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "clients/papers/papers.h"

namespace p11emu::clients {
namespace {

constexpr const char* kServer = "cpu-upload-server";

struct Upload {
  const char* hash;
  std::uint64_t key_bits;
  double seconds;
  double per_second;
  bool is_input = false;
};

constexpr auto kTable1 = std::to_array<Upload>({{"MD5", 512, 0.067, 14.9, true},
                                                {"MD5", 768, 0.068, 14.8},
                                                {"MD5", 1024, 0.068, 14.6},
                                                {"MD5", 2048, 0.073, 13.8, true},
                                                {"SHA-1", 512, 0.093, 10.8, true},
                                                {"SHA-1", 768, 0.093, 10.7},
                                                {"SHA-1", 1024, 0.094, 10.6},
                                                {"SHA-1", 2048, 0.098, 10.2}});

void table_1(Lab& lab, Results& results) {
  for (const Upload& upload : kTable1) {
    const Duration demand =
        time_on(kServer, lab.record("upload", {{"hash", upload.hash},
                                               {"key_bits", std::to_string(upload.key_bits)}}));
    const std::string name = fmt::format("{} and {} bits", upload.hash, upload.key_bits);
    const std::string figure = "Table 1: time with " + name;
    if (upload.is_input) {
      results.input(figure, from_seconds(upload.seconds), demand);
    } else {
      results.derived(figure, from_seconds(upload.seconds), demand,
                      "Nearly all of this time goes to the hash, whose time is an input.");
    }
    results.derived(
        "Table 1: uploads a second with " + name, upload.per_second, 1 / to_seconds(demand),
        "This rate is one divided by the time of an upload, both here and in the paper.");
  }
}

void power_law(Lab& lab, Results& results) {
  Series private_key{"private key", 0};
  Series public_key{"public key", 1};
  for (const std::uint32_t bits : {512, 768, 1024, 2048}) {
    const auto point = [&](Algorithm algorithm) {
      const Duration time = time_on(kServer, lab.record(step_of(algorithm, kSha1Hash, bits)));
      return Point{static_cast<double>(bits), to_seconds(time)};
    };
    private_key.points.push_back(point("rsa-private"));
    public_key.points.push_back(point("rsa-public"));
  }
  const auto exponent = [](const Series& series) {
    const Point first = series.points.front();
    const Point last = series.points.back();
    return std::log(last.y / first.y) / std::log(last.x / first.x);
  };
  constexpr const char* kOneSize =
      "The profile has a time for only one key size, so our figure is the power that the model "
      "assumes for other sizes.";
  results.input("Private over public operation at 2048 bits", Factor{38},
                Factor{private_key.points.back().y / public_key.points.back().y});
  results.derived("Power of the key length, private", 2.75, exponent(private_key), kOneSize);
  results.derived("Power of the key length, public", 1.87, exponent(public_key), kOneSize);
  results.plots.push_back({"Menascé: RSA against key length",
                           {"Bits", Unit::kNumber},
                           {"Time", Unit::kSeconds},
                           {private_key, public_key}});
}

}  // namespace

void menasce(Lab& lab, Results& results) {
  table_1(lab, results);
  power_law(lab, results);
}

}  // namespace p11emu::clients
