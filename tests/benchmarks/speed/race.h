// Timing on a machine whose speed drifts: contestants take short turns, and each is compared with
// the others' turns of the same round.
#pragma once

#include "tests/benchmarks/speed/job.h"

namespace p11emu::test {

// Seconds for one operation, round by round.
using Times = std::vector<double>;

double median(std::vector<double> values);
double median_ratio(const Times& numerator, const Times& denominator);

std::vector<Times> race(std::span<const Runner> runners);

// What two threads get done in a given time, over what one does.
double two_thread_speedup(const Runner& first, const Runner& second);

}  // namespace p11emu::test
