#pragma once

#include <map>
#include <string>

#include "emulator/trace/traced_call.h"

namespace p11emu {

// The calls that a device refused, counted by what they have in common.
class Refusals {
 public:
  struct Kind {
    std::string rule;
    Function function;
    std::string_view algorithm;
    std::optional<std::uint32_t> mechanism;
    std::uint64_t code;

    auto operator<=>(const Kind&) const = default;
  };

  struct Calls {
    std::string why;
    std::string instead;
    std::string source;
    std::uint64_t count = 0;
  };

  void add(const Call& call, std::uint64_t code, const RuleText& rule) {
    const bool computes = call.kind != CallKind::kManagement && call.kind != CallKind::kBatch;
    const Operation& operation = call.operation;
    const Algorithm algorithm =
        call.kind == CallKind::kUpdate ? operation.bulk() : operation.algorithm;
    Calls& calls = kinds_[{std::string(rule.name), call.function, computes ? algorithm.name() : "",
                           operation.mechanism, code}];
    if (calls.count == 0) {
      calls = {std::string(rule.why), std::string(rule.instead), std::string(rule.source)};
    }
    ++calls.count;
    ++count_;
  }

  // Those of one rule are together.
  [[nodiscard]] const std::map<Kind, Calls>& kinds() const { return kinds_; }
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  std::map<Kind, Calls> kinds_;
  std::uint64_t count_ = 0;
};

}  // namespace p11emu
