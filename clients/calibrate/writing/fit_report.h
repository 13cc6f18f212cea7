#pragma once

#include "clients/calibrate/fitting/device_fit.h"
#include "clients/report/report.h"

namespace p11emu::clients {

// The measured times against those of `written`, the profile as it loads from its file.
Report fit_report(const DeviceFit& fit, const Profile& written);

Table load_table(std::span<const LoadTiming> loads);

}  // namespace p11emu::clients
