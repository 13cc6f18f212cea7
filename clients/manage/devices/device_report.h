#pragma once

#include "clients/report/report.h"
#include "emulator/shared/running_device.h"

namespace p11emu::clients {

// The load on a running device, as `p11emu top` shows it. Its one finding is the answer.
Report device_report(const DeviceSnapshot& device);

}  // namespace p11emu::clients
