// The subcommands of `p11emu bench`. Each has a file here, and a line in commands/bench.cpp.
#pragma once

#include "clients/bench/bench.h"

namespace p11emu::clients {

struct Benchmark {
  std::string name;
  std::string summary;
  std::string example;
  std::function<Report(Bench&, const Budget&)> measure;
};

Benchmark overhead_benchmark();
Benchmark coalescing_benchmark();
Benchmark dual_benchmark();

}  // namespace p11emu::clients
