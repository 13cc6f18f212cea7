// Published times against size. The `source` of each profile says where they come from.
#pragma once

#include <string>
#include <vector>

#include "clients/calibrate/fitting/sweep.h"

namespace p11emu::test {

struct PublishedSweep {
  std::string profile;
  clients::SizeSweep sweep;
};

std::vector<PublishedSweep> published_sweeps();

// Without repeats.
clients::SizeSweep sweep_of(const std::string& algorithm,
                            const std::vector<std::pair<std::uint64_t, double>>& bytes_and_seconds);

// The size of the error at each inner size, when it is left out: of our fit, and of a straight line
// with the least squared relative errors.
std::vector<double> held_out_errors(const clients::SizeSweep& sweep);
std::vector<double> held_out_errors_of_line(const clients::SizeSweep& sweep);

// Of random straight tables with that much scatter and no repeats, the share whose median error at
// held-out sizes is more than a percentage point above a straight line's.
double share_worse_than_a_line(int tables, double scatter);

}  // namespace p11emu::test
