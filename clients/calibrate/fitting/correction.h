// The difference between a sweep and its fitted costs, as a profile keeps it.
#pragma once

#include "clients/calibrate/fitting/cost_fit.h"

namespace p11emu::clients {

struct Correction {
  // Makes the model pass through the points.
  Curve curve;
  // A point's difference says little about its neighbours', so the curve goes back towards the
  // costs between them.
  bool is_scatter = false;
};

Correction correction_of(CostModel& model, const Line& costs, std::span<const SizePoint> points);

}  // namespace p11emu::clients
