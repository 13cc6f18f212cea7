// `[calls]` and `[[faults]]`, the tables that name functions.
#include <fmt/core.h>
#include <fnmatch.h>

#include "emulator/config/profile_sections.h"
#include "emulator/text.h"

namespace p11emu {
namespace {

using Value = const TomlValue&;

std::bitset<256> functions_matching(const std::string& glob, Value where,
                                    const Vocabulary& vocabulary) {
  std::bitset<256> matches;
  for (std::size_t id = 0; id < vocabulary.functions.size(); ++id) {
    matches[id] =
        fnmatch(glob.c_str(), std::string(vocabulary.functions[id]).c_str(), FNM_CASEFOLD) == 0;
  }
  if (matches.none()) {
    where.fail(
        fmt::format(R"(expected a function such as "C_Sign" or a glob such as "C_Find*", found {})",
                    in_quotes(glob)));
  }
  return matches;
}

std::uint64_t return_code(Value value, const Vocabulary& vocabulary) {
  const std::string name = value.text_or_number();
  if (name.find_first_not_of("0123456789") == std::string::npos) {
    return value.integer(1, UINT32_MAX);
  }
  const auto code = vocabulary.find_code(trimmed(name));
  if (!code || *code == 0) {
    value.expected(R"(an error such as "CKR_DEVICE_ERROR", or its number)");
  }
  return *code;
}

Fault read_fault(Value table, const Vocabulary& vocabulary) {
  Fault fault;
  fault.functions.set();
  table.read({
      {"call", [&](Value v) { fault.functions = functions_matching(v.text(), v, vocabulary); }},
      {"after", [&](Value v) { fault.after = v.integer(0, INT64_MAX); }},
      {"count", [&](Value v) { fault.count = v.integer(0, INT64_MAX); }},
      {"probability", [&](Value v) { fault.probability = v.number(0, 1); }},
      {"effect",
       [&](Value v) {
         fault.effect = FaultEffect(v.choice({"error", "stall", "reset", "unplug"}));
       }},
      {"code", [&](Value v) { fault.code = return_code(v, vocabulary); }},
      {"duration", [&](Value v) { fault.duration = v.quantity(parse_duration); }},
  });
  return fault;
}

}  // namespace

void read_calls(Value table, const Vocabulary& vocabulary, std::map<FunctionId, Duration>& calls) {
  for (Value member : table.members()) {
    const auto functions = functions_matching(member.key(), member, vocabulary);
    const Duration per_op = member.quantity(parse_duration);
    for (std::size_t id = 0; id < functions.size(); ++id) {
      if (functions[id]) {
        calls[static_cast<FunctionId>(id)] = per_op;
      }
    }
  }
}

std::vector<Fault> read_faults(Value array, const Vocabulary& vocabulary) {
  std::vector<Fault> faults;
  for (Value table : array.elements()) {
    if (faults.size() == kMaxFaults) {
      table.fail(fmt::format("expected at most {} faults", kMaxFaults));
    }
    faults.push_back(read_fault(table, vocabulary));
  }
  return faults;
}

}  // namespace p11emu
