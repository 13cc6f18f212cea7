// Gathers findings into as few rules as can hold them.
#pragma once

#include <map>
#include <numeric>
#include <tuple>
#include <vector>

#include "clients/calibrate/survey/learning/findings.h"
#include "clients/calibrate/survey/writing/wording.h"

namespace p11emu::clients::survey {

// All of them hold. The first is about the call.
using Tests = std::vector<Test>;

// A rule before it has its name.
struct Draft {
  Wording wording;
  // One of those in it. All have its effect.
  Finding finding;
  std::vector<Tests> alternatives;
  std::map<CK_ATTRIBUTE_TYPE, bool> attributes;

  [[nodiscard]] bool is_like(const Draft& other) const {
    const auto effect_of = [](const Finding& one) {
      return std::tie(one.code, one.is_late, one.precedence, one.mistake, one.tokens_code);
    };
    return wording.name == other.wording.name && effect_of(finding) == effect_of(other.finding);
  }
  // Rules are written in this order.
  [[nodiscard]] std::tuple<bool, int, int> place() const {
    return {finding.effect != Finding::Effect::kAbsent, -finding.precedence, wording.rank};
  }
  [[nodiscard]] std::size_t selectors() const {
    return std::accumulate(alternatives.begin(), alternatives.end(), std::size_t{0},
                           [](std::size_t sum, const Tests& each) { return sum + each.size(); });
  }
};

// In the order in which they are to be written.
std::vector<Draft> drafts_of(const std::vector<Finding>& findings);

}  // namespace p11emu::clients::survey
