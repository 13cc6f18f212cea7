// The mechanisms that the built-in token offers.
#pragma once

#include <span>

#include "provider/interface/status.h"

namespace p11emu::token {

struct MechanismEntry;

// Null if it is not offered.
const MechanismEntry* find_mechanism(CK_MECHANISM_TYPE type);

// In ascending order.
std::span<const CK_MECHANISM_TYPE> mechanism_list();

// CKR_MECHANISM_INVALID if it is not offered.
Result<CK_MECHANISM_INFO> mechanism_info(CK_MECHANISM_TYPE type);

}  // namespace p11emu::token
