#pragma once

#include "clients/report/report.h"

namespace p11emu::clients {

// Every algorithm's name, with the broader ones from which a profile may take its price.
Report describe_algorithms();

}  // namespace p11emu::clients
