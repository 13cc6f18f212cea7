// The built-in token with profile `none`, beside NSS softokn, SoftHSM2 and bare libcrypto.
#include "tests/benchmarks/speed/race.h"
#include "tests/benchmarks/targets.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

constexpr Job kSmallDigest{"SHA-256, 64 B", Task::kDigest, 64};
constexpr Job kSmallEncrypt{"AES-128-CBC, 64 B", Task::kEncrypt, 64};
constexpr Job kRsa{"RSA-2048 signature", Task::kRsaSign, 32};
constexpr Job kEcdsa{"P-256 signature", Task::kEcdsaSign, 32};
constexpr std::array kSmallJobs = {kSmallDigest, kSmallEncrypt,
                                   Job{"SHA-256 update, 1 B", Task::kDigestUpdate, 1}};
constexpr std::array kLargeJobs = {Job{"SHA-256, 16 KiB", Task::kDigest, 16384},
                                   Job{"AES-128-CBC, 16 KiB", Task::kEncrypt, 16384}, kRsa, kEcdsa};

// Two runners of the same code differ by up to this much, from where their memory lies.
constexpr double kSameSpeed = 1.03;

// Without a database, in the slot that NSS itself computes in.
class Softokn {
 public:
  static constexpr CK_SLOT_ID kSlot = 1;

  Softokn() {
    std::string parameters = "configdir='' flags=noCertDB,noKeyDB,noModDB,forceOpen";
    CK_C_INITIALIZE_ARGS arguments{
        .flags = CKF_OS_LOCKING_OK,
        .LibraryParameters = reinterpret_cast<CK_CHAR_PTR*>(parameters.data())};
    check(library_->C_Initialize(&arguments));
  }
  Softokn(const Softokn&) = delete;
  Softokn& operator=(const Softokn&) = delete;
  ~Softokn() { library_->C_Finalize(nullptr); }

  [[nodiscard]] const Library& library() const { return library_; }

 private:
  Library library_{SOFTOKN_MODULE};
};

// Nobody is to win by doing less. Signatures differ, since each has a key of its own.
void expect_same_output(const Job& job, std::span<const Runner> runners) {
  if (job.task != Task::kDigest && job.task != Task::kEncrypt) {
    return;
  }
  Buffers expected;
  runners.front()(expected, 1);
  for (const Runner& runner : runners) {
    Buffers buffers;
    runner(buffers, 2);
    if (buffers.out != expected.out) {
      throw std::runtime_error(fmt::format("{}: the outputs differ", job.name));
    }
  }
}

class SpeedBenchmark {
 public:
  int run() {
    for (const Job& job : kSmallJobs) {
      const Ratios ours = compare(job);
      targets_.at_most("  p11emu over softokn", ours.to_softokn, 1, "x");
      goals_.at_most("  p11emu over libcrypto (a goal, not a requirement)", ours.to_libcrypto, 1.5,
                     "x");
    }
    for (const Job& job : kLargeJobs) {
      targets_.at_most("  p11emu over libcrypto", compare(job).to_libcrypto, 1.05, "x");
    }
    for (const Job& job : {kSmallEncrypt, kRsa, kEcdsa}) {
      const auto times = race(std::array{token_keys_.runner(job), p11emu_.runner(job)});
      targets_.at_most(fmt::format("Token key over session key: {}", job.name),
                       median_ratio(times[0], times[1]), kSameSpeed, "x");
    }
    for (const Job& job : {kSmallDigest, kSmallEncrypt, kRsa, kEcdsa}) {
      // What libcrypto gets with a key for each thread shows what the machine allows.
      const double possible = two_thread_speedup(libcrypto_runner(job), libcrypto_runner(job));
      targets_.at_least(
          fmt::format("Two threads over one: {} (libcrypto: {:.2f})", job.name, possible),
          two_thread_speedup(token_keys_.runner(job), token_keys_.runner(job)), 1.8, "x");
    }
    return targets_.exit_status();
  }

 private:
  struct Ratios {
    double to_libcrypto;
    double to_softokn;
  };

  Ratios compare(const Job& job) const {
    const std::array runners = {libcrypto_runner(job), p11emu_.runner(job), softokn_.runner(job),
                                softhsm_.runner(job)};
    expect_same_output(job, runners);
    const std::vector<Times> times = race(runners);
    const auto over_libcrypto = [&](std::size_t who) { return median_ratio(times[who], times[0]); };
    fmt::print("{}: libcrypto {:.1f} ns, p11emu {:.2f}x, softokn {:.2f}x, SoftHSM2 {:.2f}x\n",
               job.name, 1e9 * median(times[0]), over_libcrypto(1), over_libcrypto(2),
               over_libcrypto(3));
    return {over_libcrypto(1), median_ratio(times[1], times[2])};
  }

  Sandbox sandbox_;
  Client p11emu_client_;
  Client softhsm_client_{softhsm_path()};
  Softokn softokn_client_;
  ModuleUnderTest p11emu_{p11emu_client_.library(), p11emu_client_.slot(), Storage::kSession};
  ModuleUnderTest token_keys_{p11emu_client_.library(), p11emu_client_.slot(), Storage::kToken};
  ModuleUnderTest softhsm_{softhsm_client_.library(), softhsm_client_.slot(), Storage::kSession};
  ModuleUnderTest softokn_{softokn_client_.library(), Softokn::kSlot, Storage::kSession};
  Targets targets_;
  // Missing one does not fail the run.
  Targets goals_;
};

}  // namespace
}  // namespace p11emu::test

int main() try {
  return p11emu::test::SpeedBenchmark().run();
} catch (const std::exception& error) {
  fmt::print(stderr, "p11emu_bench_speed: {}\n", error.what());
  return 2;
}
