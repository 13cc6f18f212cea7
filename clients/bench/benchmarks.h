// The subcommands of `p11emu bench`. Each has a file here, and a line in commands/bench.cpp.
#pragma once

#include <memory>

#include "clients/measure/bench.h"

namespace p11emu::clients {

// Shared by `bench` and its subcommands, so that options may come before or after the name.
struct BenchSettings {
  Target target;
  Duration budget = std::chrono::seconds(20);
  Algorithms algorithms;
};

// All but --algorithms. They store into `settings`, which must outlive them.
std::vector<Option> common_bench_options(BenchSettings& settings);

struct Benchmark {
  std::string name;
  std::string summary;
  std::string example;
  std::function<Report(Bench&, const Budget&)> measure;
  // Beyond those of all benchmarks.
  std::vector<Option> options;
  bool takes_key_pair = false;
  // Reads its files before the module is loaded, so that a mistake costs no login.
  std::function<void(const Algorithms&)> prepare;
};

Benchmark overhead_benchmark();
Benchmark coalescing_benchmark();
Benchmark dual_benchmark();
Benchmark batch_benchmark();
Benchmark alignment_benchmark();
Benchmark protocols_benchmark();

// Not a Benchmark, as it needs many sessions and processes rather than one Bench.
Command concurrency_command(const std::shared_ptr<BenchSettings>& settings);

}  // namespace p11emu::clients
