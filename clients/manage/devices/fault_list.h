#pragma once

#include <span>

#include "clients/report/report.h"
#include "emulator/device/fault_board.h"

namespace p11emu::clients {

// What each fault is aimed at, and how often it has struck.
Table fault_table(std::span<const ArmedFault> faults);

// How many are armed, and how often they have struck.
std::string faults_answer(std::span<const ArmedFault> faults);

// "C_Sign with CKM_ECDSA in process 12 and those that it starts".
std::string aim_text(const FaultAim& aim);

}  // namespace p11emu::clients
