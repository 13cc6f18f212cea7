#pragma once

#include "clients/traces/recording.h"
#include "clients/traces/sweep.h"
#include "emulator/config/profile_reader.h"
#include "emulator/replay/advice.h"

namespace p11emu::clients {

struct WhatIf {
  // Names or paths; at least one.
  std::vector<std::string> profiles;
  std::vector<Override> overrides;
  ByteCount coalesce;
  // Its key may also be `coalesce`.
  std::optional<KeySweep> sweep;
  bool advises = true;
  ByteRate host_rate = kUsualHostRate;
};

// The report's own figures are the first profile's.
Report predict(const Recording& recording, const WhatIf& what_if);

}  // namespace p11emu::clients
