// Section 5 of Gutmann's paper: how protocols meet hardware.
#include <algorithm>
#include <cmath>

#include "clients/bench/protocols/link.h"
#include "clients/papers/papers.h"

namespace p11emu::clients {
namespace {

constexpr ByteCount kRecord = 16_B * 1024;
constexpr const char* kNoNumber =
    "The paper describes this effect, but gives no number. Our figure rests on costs that the "
    "profile assumes.";

const Parameters& old_suite() {
  static const Parameters kSuite = {
      {"cipher", "des3-cbc"}, {"hash", "sha1"}, {"prf", "hmac-sha1"}, {"key_bits", "1024"}};
  return kSuite;
}

Step des3(ByteCount bytes, ByteCount offset = {}) {
  Step step = step_of("des3-cbc", bytes);
  step.offset = offset;
  return step;
}

// The size that takes twice as long as the smallest, between the two that straddle it.
ByteCount break_even(const Series& times) {
  const double twice = 2 * times.points.front().y;
  const auto above =
      std::ranges::find_if(times.points, [&](Point each) { return each.y >= twice; });
  const Point below = above[-1];
  return ByteCount(
      std::llround(std::lerp(below.x, above->x, (twice - below.y) / (above->y - below.y))));
}

void flat_cost(Lab& lab, Results& results) {
  Series cipher{"3DES", 0};
  Series hash{"SHA-1", 1};
  for (ByteCount size = 8_B; size <= kRecord; size = size * 2) {
    const auto point = [&](const Step& step) {
      return Point{as_number(size), to_seconds(time_on("pci-3des-512", lab.record(step)))};
    };
    cipher.points.push_back(point(des3(size)));
    hash.points.push_back(point(step_of("sha1", size)));
  }
  results.input("Cipher: the fixed cost dominates up to", 512_B, break_even(cipher),
                "The paper gives 256 B or 512 B, depending on the device. Our figure is the size "
                "that takes twice as long as 8 B does.");
  results
      .input("Hash: the fixed cost dominates up to", 1024_B, break_even(hash),
             "We gave the hash the cipher's fixed cost, and chose its rate of 30 MB/s so that the "
             "result lies in this range.")
      .published_most = 2048_B;
  results
      .input("3DES in 16 KiB records", ByteRate{5e6},
             Link::rate_of(kRecord, time_on("pci-3des", lab.record(des3(kRecord)))))
      .published_most = ByteRate{15e6};
  results.plots.push_back({"Gutmann: one operation against size",
                           {"Size", Unit::kBytes},
                           {"Time", Unit::kSeconds},
                           {cipher, hash}});
}

void hash_operations(Lab& lab, Results& results) {
  const auto in_updates = [&](std::uint64_t updates) {
    Step step = step_of("sha1", 4096_B);
    step.updates = updates;
    return time_on("pci-3des", lab.record(step));
  };
  results.derived("A handshake's hashing: 600 operations over 65", Factor{600.0 / 65},
                  Factor{in_updates(600) / in_updates(65)},
                  "The paper gives only the two numbers of operations. We compare the times of "
                  "hashing 4 KiB in 600 parts and in 65.");
}

void dual_calls(Lab& lab, Results& results) {
  constexpr ByteCount kSize = 64_B * 1024;
  const Step digest = step_of("sha1", kSize);
  Step dual = des3(kSize);
  dual.action = Action::kDigestAndEncrypt;
  dual.second = digest.algorithm;
  const Duration sum =
      time_on("pci-3des", lab.record(digest)) + time_on("pci-3des", lab.record(des3(kSize)));
  results.input("A dual call over the sum of its parts", Factor{1},
                Factor{time_on("pci-3des", lab.record(dual)) / sum});
}

void ipsec_engine(Lab& lab, Results& results) {
  const auto record = [&](const char* workload) {
    return replay_on("pci-ipsec", lab.record(workload, old_suite()));
  };
  const Prediction esp = record("record-esp");
  const Prediction tls = record("record-tls");
  results.input("IPsec engine: passes for an ESP packet", std::uint64_t{1}, esp.spent.requests);
  results.input("IPsec engine: passes for a TLS record", std::uint64_t{2}, tls.spent.requests);
  results.illustration("IPsec engine: a TLS record's time over ESP's",
                       Factor{tls.spent.total() / esp.spent.total()}, kNoNumber);
  results.input("IPsec engine: share of SSH packets that it can receive", Share{0},
                Share{record("record-ssh").refusals.count() == 0 ? 1.0 : 0.0});
}

void bus(Lab& lab, Results& results) {
  constexpr const char* kWordsAlone =
      "We count only the time for moving words over the bus, and leave out the engine and the "
      "start of each burst.";
  const auto words = [&](const char* profile, const Step& step) {
    return replay_on(profile, lab.record(step),
                     {{"bus.burst_overhead", "0ns"}, {"algorithms.des3.throughput", "1000000GB/s"}})
        .spent.bus;
  };
  const Trace& record = lab.record(des3(kRecord));
  const auto slowdown = [&](Duration time) { return Factor{time / time_on("pci-3des", record)}; };

  results.input("PIO: cut in the bus's throughput", Share{0.75},
                Share{1 - words("pci-3des", des3(kRecord)) / words("pci-pio", des3(kRecord))},
                kWordsAlone);
  results.illustration("PIO: a 3DES record's time over DMA's", slowdown(time_on("pci-pio", record)),
                       "With programmed I/O (PIO), the processor itself moves the data. That kept "
                       "it busy, and made the paper's results far worse. The model leaves this "
                       "out, and moves the data while the engine works.");
  results.input("Misaligned: transfers for the first two words", 3.0,
                2 * (words("pci-3des", des3(8_B, 5_B)) / words("pci-3des", des3(8_B))),
                kWordsAlone);
  results.illustration(
      "Misaligned: the bus's time for a record, over aligned",
      Factor{words("pci-3des", des3(kRecord, 5_B)) / words("pci-3des", des3(kRecord))},
      std::string(kWordsAlone) +
          " Misaligned data needs one more transfer for each burst of 128 B.");

  const auto bus_with_fifo = [&](const char* depth) {
    return replay_on("pci-3des", record,
                     {{"bus.fifo_depth", depth}, {"algorithms.des3.throughput", "1000000GB/s"}})
        .spent.bus;
  };
  results.illustration("FIFO: the bus's time at 64 B deep, over 256 B",
                       Factor{bus_with_fifo("64B") / bus_with_fifo("256B")},
                       std::string(kNoNumber) +
                           " We leave out the engine's time, which would hide that of the bus.");
  results.illustration("Shared bus, 80% taken: a 3DES record's time over a free one's",
                       slowdown(time_on("pci-busy-bus", record)), kNoNumber);
}

void bignum_card(Lab& lab, Results& results) {
  const Trace& session = lab.record("tls-session", old_suite());
  results.illustration("Bignum-only card: a TLS session's speed over the full card's",
                       Factor{time_on("pci-3des", session) / time_on("pci-bignum", session)},
                       "This card does only public-key work, and leaves ciphers and hashes to the "
                       "host. The paper finds that faster, but gives no number. Our figure rests "
                       "on rates that the profiles assume.");
}

}  // namespace

void gutmann_hardware(Lab& lab, Results& results) {
  for (const auto experiment :
       {flat_cost, hash_operations, dual_calls, ipsec_engine, bus, bignum_card}) {
    experiment(lab, results);
  }
}

}  // namespace p11emu::clients
