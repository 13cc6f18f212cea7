#pragma once

#include <fmt/core.h>

#include <string_view>

namespace p11emu::test {

// Prints each figure of a benchmark beside its target.
class Targets {
 public:
  void at_most(std::string_view figure, double value, double target, std::string_view unit = "") {
    print(figure, value, "at most", target, unit, value <= target);
  }

  void at_least(std::string_view figure, double value, double target, std::string_view unit = "") {
    print(figure, value, "at least", target, unit, value >= target);
  }

  [[nodiscard]] int exit_status() const { return all_met_ ? 0 : 1; }

 private:
  void print(std::string_view figure, double value, std::string_view bound, double target,
             std::string_view unit, bool met) {
    fmt::print("{:<66} {:>8.4g}{:<3} {} {}{}  {}\n", figure, value, unit, bound, target, unit,
               met ? "ok" : "MISSED");
    all_met_ = all_met_ && met;
  }

  bool all_met_ = true;
};

}  // namespace p11emu::test
