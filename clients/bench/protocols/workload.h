// A protocol's cryptography as data. docs/workloads.md describes the files.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "clients/measure/steps/step.h"

namespace p11emu::clients {

// Decides what is reported beyond the time. A part is only there for others to include.
enum class WorkloadKind : std::uint8_t { kPlain, kSession, kStream, kPart };

// By name. A list with commas gives a case for each of its values.
using Parameters = std::map<std::string, std::string>;

struct RepeatedStep {
  Step step;
  std::uint64_t times = 1;
};

// A workload with one value for each parameter.
struct Workload {
  std::string name;
  std::string description;
  WorkloadKind kind = WorkloadKind::kPlain;
  // The values that tell it from the other cases of its file: "hash=sha1, key_bits=2048".
  std::string variant;
  // The application's bytes that one run protects; 0 for a handshake.
  ByteCount payload;
  // In their order, with repeats gathered at the first.
  std::vector<RepeatedStep> steps;
  // Its own and those of the workloads that it includes.
  std::set<std::string> parameter_names;
};

std::vector<std::string_view> shipped_workload_names();

// All cases of a shipped workload, or else of a TOML file. Throws BadSetting.
std::vector<Workload> load_workload(std::string_view name_or_path, const Parameters& changes = {});

}  // namespace p11emu::clients
