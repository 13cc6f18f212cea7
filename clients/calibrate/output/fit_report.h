#pragma once

#include <string>

#include "clients/calibrate/fitting/device_fit.h"
#include "clients/report/report.h"

namespace p11emu::clients {

// The measured times against those of `written`, the profile as it loads from its file.
Report fit_report(const DeviceFit& fit, const Profile& written);
// What the profile in `file` prices, and how far to trust it.
Mark fit_verdict(const DeviceFit& fit, const std::string& file);
// A twin is judged on fresh work, which hundreds of lines on its fit would bury.
void leave_fit_to_scripts(Report& report);

Table load_table(std::span<const LoadTiming> loads);

}  // namespace p11emu::clients
