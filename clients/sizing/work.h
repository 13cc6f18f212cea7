// What one request asks of a device, from any of the three things that can say so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/bench/protocols/workload.h"
#include "clients/explain/one_operation.h"
#include "clients/traces/recording.h"
#include "clients/traces/replacing/replacement.h"
#include "emulator/profile.h"
#include "emulator/queueing/service.h"

namespace p11emu::clients {

struct RequestWork {
  // For people: "ecdsa-sign with a 256-bit key".
  std::string name;
  Mix mix;
  // What the mix was taken from, if it was.
  std::optional<Recording> recording;
  std::vector<std::string> notes;
};

RequestWork work_of_operation(const OneOperation& operation);
RequestWork work_of_workload(const std::string& name_or_path, const Parameters& changes);
RequestWork work_of_trace(const std::string& path, std::span<const Replacement> replacements = {});

// The work as one device takes it.
struct WorkOnDevice {
  Mix mix;
  // Why it has no time there: the device refuses it, or the profile has no price for it.
  std::optional<std::string> obstacle;
  // What makes its time less sure.
  std::vector<std::string> notes;
  // The profile has figures only for other key sizes.
  bool is_extrapolated = false;
};

WorkOnDevice work_on_device(const RequestWork& work, const Profile& profile);

}  // namespace p11emu::clients
