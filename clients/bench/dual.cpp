#include <fmt/core.h>

#include "clients/bench/benchmarks.h"
#include "clients/bench/host_overlap.h"
#include "clients/measure/dual_probe.h"
#include "clients/measure/size_ladder.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {
namespace {

// Making the key, and finishing the two operations, are trips that the sampler does not see.
constexpr double kUntimedTrips = 3;
// Of the budget, at least: for hashing on the host.
constexpr double kOverlapShare = 0.15;

void digest_update(const Session& session, ByteSpan in, ByteSpan /*out*/) {
  P11EMU_CALL(session, C_DigestUpdate, session.handle(), in.data(), in.size());
}

void encrypt_update(const Session& session, ByteSpan in, ByteSpan out) {
  CK_ULONG size = out.size();
  P11EMU_CALL(session, C_EncryptUpdate, session.handle(), in.data(), in.size(), out.data(), &size);
}

void dual_update(const Session& session, ByteSpan in, ByteSpan out) {
  CK_ULONG size = out.size();
  P11EMU_CALL(session, C_DigestEncryptUpdate, session.handle(), in.data(), in.size(), out.data(),
              &size);
}

void generate_random(const Session& session, ByteSpan in, ByteSpan out) {
  P11EMU_CALL(session, C_GenerateRandom, session.handle(), out.data(), in.size());
}

void get_info(const Session& session) {
  CK_INFO info{};
  P11EMU_CALL(session, C_GetInfo, &info);
}

void start_both(Bench& bench, const BulkAlgorithm& digest, const BulkAlgorithm& cipher) {
  const Session& session = bench.session();
  session.abandon_operations();
  const CK_OBJECT_HANDLE key = bench.key_for(cipher);
  CK_MECHANISM mechanism = digest.mechanism();
  P11EMU_CALL(session, C_DigestInit, session.handle(), &mechanism);
  mechanism = cipher.mechanism();
  P11EMU_CALL(session, C_EncryptInit, session.handle(), &mechanism, key);
}

DualCalls calls_on(Bench& bench, const BulkAlgorithm& digest, const BulkAlgorithm& cipher) {
  const auto sized = [&bench](auto call) {
    return [&bench, call](ByteCount size) {
      return std::bind_front(call, std::cref(bench.session()), bench.input(size),
                             bench.output(size));
    };
  };
  DualCalls calls{sized(digest_update), sized(encrypt_update), sized(dual_update),
                  sized(generate_random)};
  calls.idle = [&bench] { get_info(bench.session()); };
  calls.restart = [&] { start_both(bench, digest, cipher); };
  return calls;
}

void add_timings(Report& report, const DualTimings& timings) {
  auto& rows = report.tables[0].rows;
  Plot plot{"One call against size, drawn through the two sizes measured",
            {"Size", Unit::kBytes, false},
            {"Median time", Unit::kSeconds, false}};
  const auto add_rows = [&](const std::string& name, const TwoSizes& call) {
    rows.push_back(with_summary_cells({name, call.small_size}, call.small));
    rows.push_back(with_summary_cells({name, call.large_size}, call.large));
  };
  const auto add_line = [&](const std::string& name, Stroke stroke, Duration small,
                            Duration large) {
    plot.series.push_back(
        {name,
         plot.series.size(),
         stroke,
         {{static_cast<double>(timings.dual.small_size.count()), to_seconds(small)},
          {static_cast<double>(timings.dual.large_size.count()), to_seconds(large)}}});
  };
  for (const auto& [name, call] : {std::pair("C_DigestEncryptUpdate", timings.dual),
                                   std::pair("C_DigestUpdate", timings.digest),
                                   std::pair("C_EncryptUpdate", timings.encrypt)}) {
    add_rows(name, call);
    add_line(name, Stroke::kJoinedPoints, call.small.median, call.large.median);
  }
  add_line("both calls", Stroke::kDashes,
           timings.digest.small.median + timings.encrypt.small.median,
           timings.digest.large.median + timings.encrypt.large.median);
  if (timings.random) {
    add_rows("C_GenerateRandom", *timings.random);
  }
  rows.push_back(with_summary_cells({"C_GetInfo", 0_B}, timings.idle));
  report.plots = {plot};
}

Report measure(Bench& bench, const Budget& whole_budget) {
  const Budget budget = whole_budget.less(whole_budget.remaining() * kOverlapShare);
  Report report{.name = {"dual", "Hashing and encrypting in one call"}};
  report.tables = {{{"measurements", "One call, by size"},
                    with_summary_columns({{"call", "call"}, {"bytes", "size"}})}};
  const BulkAlgorithm& digest = bench.algorithm(Family::kDigest, report.notes);
  const BulkAlgorithm& cipher = bench.algorithm(Family::kCipher, report.notes);

  DualJudgement judgement{DualVerdict::kUnclear,
                          fmt::format("The dual call was not measured, as {}.", kOutOfBudget)};
  const auto refusal = refusal_of([&] {
    if (!budget.allows(bench.small_operation * kUntimedTrips)) {
      return;
    }
    const Instant start = budget.now();
    const DualCalls calls = calls_on(bench, digest, cipher);
    calls.restart();
    const Duration trip = std::max(bench.small_operation, budget.now() - start);
    const Sampler sampler = bench.sampler("dual calls", budget.less(trip * (kUntimedTrips - 1)));
    if (const auto timings = probe_dual(sampler, calls, bench.small_operation)) {
      add_timings(report, *timings);
      judgement = judge_dual(*timings);
      bench.small_operation = timings->encrypt.small.minimum;
    }
  });
  bench.session().abandon_operations();
  if (refusal) {
    judgement = {DualVerdict::kUnsupported,
                 fmt::format("The module does not hash and encrypt in one call ({}).", *refusal)};
  }
  report.facts = {{{"digest", "Digest"}, std::string(digest.name)},
                  {{"cipher", "Cipher"}, std::string(cipher.name)},
                  {{"verdict", "Verdict"}, std::string(verdict_name(judgement.verdict))}};
  report.findings = {judgement.finding};
  add_host_overlap(report, bench, digest, cipher, whole_budget);
  return report;
}

}  // namespace

Benchmark dual_benchmark() {
  return {"dual", "C_DigestEncryptUpdate against the sum and the larger of its parts; host hashing",
          "p11emu bench dual --profile pci-3des --algorithms sha1,des3-cbc", measure};
}

}  // namespace p11emu::clients
