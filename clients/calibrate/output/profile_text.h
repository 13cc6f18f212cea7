#pragma once

#include <string>
#include <vector>

#include "clients/calibrate/fitting/device_fit.h"

namespace p11emu::clients {

// Both may be any bytes, such as a token's label or a file's name.
struct Origin {
  std::string description;
  std::string source;
};

// A profile in TOML, with the fit's assumptions and intervals as comments.
std::string profile_text(const DeviceFit& fit, const Origin& origin);
// The start of one that has no times, with whole sentences as comments.
std::string untimed_profile_text(const std::vector<std::string>& notes, const Origin& origin);

}  // namespace p11emu::clients
