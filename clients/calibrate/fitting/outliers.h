// Points that are accidents of the measurement, and no part of the device's curve.
#pragma once

#include "clients/calibrate/fitting/cost_fit.h"

namespace p11emu::clients {

std::vector<SizePoint> without_outliers(CostModel& model, const std::vector<SizePoint>& points);

}  // namespace p11emu::clients
