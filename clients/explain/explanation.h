#pragma once

#include <string>

#include "clients/explain/one_operation.h"
#include "clients/report/report.h"
#include "emulator/profile.h"
#include "emulator/trace/traced_call.h"

namespace p11emu::clients {

// What it costs, term by term. Throws if the device would refuse it.
Report explain(const OneOperation& question, const Profile& profile);

std::string not_supported_as_asked(const Profile& profile, const Call& call, const RuleText& rule);

}  // namespace p11emu::clients
