// A TLS session of 140 KB on a 3 GHz core, and the cores that fill a link of 10 Gbit/s.
#include <fmt/core.h>

#include <array>

#include "clients/bench/protocols/link.h"
#include "clients/papers/papers.h"
#include "common/cryptoki/function.h"

namespace p11emu::clients {
namespace {

constexpr ByteCount kPage{140'000};
constexpr ByteRate kLink{10e9 / 8};

Duration of_clocks(double millions) { return from_seconds(millions * 1e6 / 3e9); }

Prediction session(Lab& lab, const char* profile, const char* record) {
  return replay_on(profile, lab.record("tls-session", {{"payload", std::to_string(kPage.count())},
                                                       {"key_bits", "1024"},
                                                       {"record", record}}));
}

void break_down(const Prediction& plain, Results& results) {
  Duration rest = plain.spent.total();
  const auto add = [&](const char* part, double million_clocks, Function function) {
    const Duration time = plain.functions[function].time;
    results.input(fmt::format("Session: {}", part), of_clocks(million_clocks), time);
    rest -= time;
  };
  add("RSA-1024", 2.17, Function::C_Decrypt);
  add("AES-128-CBC", 2.30, Function::C_Encrypt);
  add("HMAC-SHA1", 1.18, Function::C_Sign);
  results.input("Session: all else", of_clocks(0.73), rest);
}

struct Setup {
  const char* name;
  const char* profile;
  const char* record;
  double gain;
  double connections_per_second;
  std::uint64_t cores;
};

constexpr auto kSetups = std::to_array<Setup>({
    {"plain", "cpu-3ghz", "record-tls", 1, 200, 46},
    {"AES instructions", "cpu-3ghz-aesni", "record-tls", 1.67, 770, 12},
    {"GCM", "cpu-3ghz-aesni", "record-gcm", 2.43, 1200, 8},
});

}  // namespace

void kounavis(Lab& lab, Results& results) {
  const Prediction plain = session(lab, kSetups[0].profile, kSetups[0].record);
  break_down(plain, results);
  Plot plot{"Kounavis: cores for a link, from the session's time",
            {"Link", Unit::kBytesPerSecond, false},
            {"Cores", Unit::kNumber, false}};
  for (const Setup& setup : kSetups) {
    const Duration time = session(lab, setup.profile, setup.record).spent.total();
    const bool is_plain = &setup == kSetups.data();
    if (!is_plain) {
      results.input(fmt::format("Gain with {}", setup.name), Factor{setup.gain},
                    Factor{plain.spent.total() / time});
    }
    const ByteRate each = Link::rate_of(kPage, time);
    results.derived(
        fmt::format("Cores for 10 Gbit/s from the breakdown, {}", setup.name), setup.cores,
        needed_to_fill(kLink, each),
        is_plain
            ? "The paper counts its cores from a measured 200 connections a second. We use its "
              "times for the parts of a session, which allow 470."
            : "This follows from the time of a session and from the gain, which are both inputs.");
    results.derived(
        fmt::format("Cores for 10 Gbit/s from its connection rate, {}", setup.name), setup.cores,
        needed_to_fill(kLink, {as_number(kPage) * setup.connections_per_second}),
        "This repeats the paper's own calculation, so it checks our arithmetic but no profile.");

    Series series{setup.name, plot.series.size()};
    for (int tenths = 1; tenths <= 10; ++tenths) {
      const ByteRate link = kLink * (tenths / 10.0);
      series.points.push_back({link.per_second, static_cast<double>(needed_to_fill(link, each))});
    }
    plot.series.push_back(series);
  }
  results.plots.push_back(plot);
}

}  // namespace p11emu::clients
