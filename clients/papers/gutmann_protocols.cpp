// Tables 2 to 4 of Gutmann's paper, with 1024-bit keys, and the handbrake of its section 6.2.
#include <fmt/core.h>

#include <array>

#include "clients/bench/protocols/link.h"
#include "clients/papers/papers.h"

namespace p11emu::clients {
namespace {

// The profile prices public-key operations alone, so a workload's time is its public-key part.
Duration on_celeron(Lab& lab, const char* workload) {
  return time_on("cpu-celeron", lab.record(workload, {{"key_bits", "1024"}, {"dh_bits", "1024"}}));
}

void table_3(Lab& lab, Results& results) {
  results.input("Table 3: TLS server's key exchange", milliseconds(10.54),
                on_celeron(lab, "handshake-tls-rsa-server"));
  results.prediction("Table 3: TLS client's key exchange", milliseconds(1.40),
                     on_celeron(lab, "handshake-tls-rsa-client"),
                     "The profile follows the paper's section 4.2, where RSA's private operation "
                     "takes 15 times as long as its public one. In Table 3 it takes only 7.5 times "
                     "as long, and both times include building the message.");
  results.prediction("Table 3: SSH client's two key exchange steps", milliseconds(23.18 + 15.79),
                     on_celeron(lab, "handshake-ssh-client"),
                     "In Diffie-Hellman (DH), each side makes a key and then agrees on a secret, "
                     "and we charge both steps in full. The paper counts one DH operation for each "
                     "side, and its client takes about half as long as its server.");
  results.prediction("Table 3: SSH server's two key exchange steps", milliseconds(36.08 + 34.09),
                     on_celeron(lab, "handshake-ssh-server"),
                     "The profile makes a DH operation as slow as 50 of RSA's public operations. "
                     "The paper's section 4.2 found between 40 and 60.");
  results.illustration(
      "Table 3: key exchange of TLS with a shared key", on_celeron(lab, "handshake-tls-psk-server"),
      "This handshake has no public-key step, and the paper gives no time for it.");
}

void table_2(Lab& lab, Results& results) {
  constexpr const char* kEnveloping =
      "In the paper, enveloping takes four to six times as long as the step of Table 3 that has "
      "the same RSA operation. So most of it is other work, which the profile does not price.";
  results.prediction("Table 2: PGP signing", milliseconds(11.84),
                     on_celeron(lab, "message-pgp-sign"),
                     "The paper times the whole message, but we time only its public-key part. In "
                     "the paper, a message of plain data takes 0.2 ms.");
  results.prediction("Table 2: S/MIME signing", milliseconds(13.87),
                     on_celeron(lab, "message-smime-sign"),
                     "S/MIME signs with the same RSA operation as PGP does. The further 2 ms in "
                     "the paper are other work, which the profile does not price.");
  results.prediction("Table 2: PGP enveloping", milliseconds(8.03),
                     on_celeron(lab, "message-pgp-envelope"), kEnveloping);
  results.prediction("Table 2: S/MIME enveloping", milliseconds(6.25),
                     on_celeron(lab, "message-smime-envelope"), kEnveloping);
}

struct ProtocolColumn {
  const char* name;
  Algorithm algorithm;
};

constexpr auto kProtocolColumns = std::to_array<ProtocolColumn>({{"RSA public", "rsa-public"},
                                                                 {"RSA private", "rsa-private"},
                                                                 {"DSA public", "dsa-verify"},
                                                                 {"DSA private", "dsa-sign"},
                                                                 {"DH", "dh"}});

struct Cpu {
  const char* name;
  const char* profile;
  std::array<double, kProtocolColumns.size()> milliseconds;
};

constexpr auto kCpus = std::to_array<Cpu>({{"SC400", "cpu-sc400", {21, 399, 206, 211, 1178}},
                                           {"SC520", "cpu-sc520", {13, 218, 124, 147, 705}},
                                           {"Geode", "cpu-geode", {4, 61, 34, 39, 192}}});

void table_4(Lab& lab, Results& results) {
  Plot plot{"Gutmann, Table 4: our times against the paper's",
            {"Published", Unit::kSeconds},
            {"Ours", Unit::kSeconds}};
  for (const Cpu& cpu : kCpus) {
    Series series{cpu.name, plot.series.size(), Stroke::kPoints};
    for (std::size_t index = 0; index < kProtocolColumns.size(); ++index) {
      const auto [name, algorithm] = kProtocolColumns[index];
      const Duration published = milliseconds(cpu.milliseconds[index]);
      const Duration ours = time_on(cpu.profile, lab.record(step_of(algorithm, kSha1Hash, 1024)));
      const std::string figure = fmt::format("Table 4: {} on the {}", name, cpu.name);
      if (algorithm == "dh") {
        results.input(
            figure, published, ours,
            "The profile was made from the DH time, because the paper gives it with the most "
            "digits. Had we used RSA's private operation, the other rows would be up to 29% off.");
      } else {
        results.derived(
            figure, published, ours,
            "The profile's times come from this processor's DH time and the ratios in the paper's "
            "section 4.2. So this row only compares the paper with itself.");
      }
      series.points.push_back({to_seconds(published), to_seconds(ours)});
    }
    plot.series.push_back(series);
  }
  plot.series.push_back({"equal", plot.series.size(), Stroke::kDashes, {{0.003, 0.003}, {2, 2}}});
  results.plots.push_back(plot);
}

// A T1 line with a round trip of half a second.
void handbrake(Lab& lab, Results& results) {
  for (const auto& [window, published] : {std::pair(16_B * 1024, 0.17), {4_B * 1024, 0.04}}) {
    const Link t1{{1.544e6 / 8}, milliseconds(500), window};
    const Trace& buffer =
        lab.record("stream", {{"payload", std::to_string(window.count())}, {"cipher", "des3-cbc"}});
    const StreamLimit limit =
        limit_of_stream(Link::rate_of(window, time_on("pci-3des", buffer)), t1);
    results.derived(fmt::format("SSH with a window of {}: share of a T1 line", cell_text(window)),
                    Share{published}, Share{limit.rate.per_second / t1.rate.per_second},
                    fmt::format("The {} limits the transfer, so the device's speed plays no part.",
                                limit.name));
  }
}

}  // namespace

void gutmann_protocols(Lab& lab, Results& results) {
  for (const auto experiment : {table_3, table_2, table_4, handbrake}) {
    experiment(lab, results);
  }
}

}  // namespace p11emu::clients
