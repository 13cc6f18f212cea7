// How well `p11emu calibrate` does. Arguments choose among: tables, round-trip, p11-kit, tpm.
#include <fmt/core.h>

#include <algorithm>

#include "clients/module/vocabulary.h"
#include "tests/benchmarks/calibrate/real_twins.h"
#include "tests/calibrate/support/published.h"
#include "tests/calibrate/support/twins.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {
namespace {

using namespace std::chrono_literals;
using clients::median_share;

constexpr int kRandomProfiles = 4;
// The host must keep up with all engines at once.
constexpr Duration kShortestSetup = 200us;

void tables(Targets& targets) {
  std::vector<double> ours;
  std::vector<double> lines;
  double worst_loss = -1;
  for (const auto& [profile, sweep] : published_sweeps()) {
    const auto errors = held_out_errors(sweep);
    const auto of_line = held_out_errors_of_line(sweep);
    worst_loss = std::max(worst_loss, median_share(errors) - median_share(of_line));
    fmt::print("{:<22}{:<16}{:5.1f}%, a straight line {:5.1f}%\n", profile, sweep.name(),
               100 * median_share(errors), 100 * median_share(of_line));
    ours.insert(ours.end(), errors.begin(), errors.end());
    lines.insert(lines.end(), of_line.begin(), of_line.end());
  }
  fmt::print("{} sizes; a straight line has {:.2f}%\n", ours.size(), 100 * median_share(lines));
  targets.at_most("published sweeps: median error at held-out sizes", 100 * median_share(ours), 3,
                  "%");
  targets.at_most("published sweeps: worst loss against a straight line", 100 * worst_loss, 1, "%");
}

void round_trip(Targets& targets) {
  std::mt19937 random(1);
  Likeness worst;
  int wrong_modes = 0;
  for (int round = 0; round < kRandomProfiles; ++round) {
    Sandbox sandbox;
    const auto path = sandbox.write("original.toml", random_profile(random, kShortestSetup));
    run_or_throw(sandbox, "$P11EMU calibrate --profile original.toml --budget 20s -o twin.toml");
    const Profile original = clients::load_named_profile(path.string());
    const Profile twin = clients::load_named_profile(sandbox.path("twin.toml").string());
    const Likeness likeness = likeness_of(twin, original);
    worst = {std::max(worst.times, likeness.times),
             std::max(worst.throughput, likeness.throughput)};
    const bool wrong_mode = twin.device.dual != original.device.dual;
    wrong_modes += wrong_mode ? 1 : 0;
    if (wrong_mode || likeness.times > 0.03 || likeness.throughput > 0.05) {
      fmt::print("{}\n{}\n", sandbox.read("original.toml"), sandbox.read("twin.toml"));
    }
  }
  const std::string name = fmt::format("round trip, {} profiles: ", kRandomProfiles);
  targets.at_most(name + "worst error at other sizes", 100 * worst.times, 3, "%");
  targets.at_most(name + "worst error of saturated throughput", 100 * worst.throughput, 5, "%");
  targets.at_most(name + "wrong dual modes", wrong_modes, 0);
}

}  // namespace
}  // namespace p11emu::test

int main(int count, char** arguments) {
  using namespace p11emu::test;
  const std::vector<std::string> chosen(arguments + 1, arguments + count);
  try {
    Targets targets;
    for (const auto& [name, part] : {std::pair("tables", &tables),
                                     {"round-trip", &round_trip},
                                     {"p11-kit", &twin_of_p11_kit},
                                     {"tpm", &twin_of_tpm}}) {
      if (chosen.empty() || std::ranges::count(chosen, name) > 0) {
        part(targets);
        std::fflush(stdout);
      }
    }
    return targets.exit_status();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
