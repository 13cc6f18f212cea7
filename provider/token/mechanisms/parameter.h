// Reading a mechanism's parameter. Whatever is wrong with one is CKR_MECHANISM_PARAM_INVALID.
#pragma once

#include <climits>
#include <cstring>

#include "provider/interface/status.h"

namespace p11emu::token {

constexpr Status valid_parameter(bool condition) {
  return require(condition, CKR_MECHANISM_PARAM_INVALID);
}

constexpr Status no_parameter(ByteView parameter) { return valid_parameter(parameter.empty()); }

// A copy, since the caller's may not be aligned.
template <class Structure>
Result<Structure> parameter_as(ByteView parameter) {
  P11EMU_TRY(valid_parameter(parameter.size() == sizeof(Structure)));
  Structure copy;
  std::memcpy(&copy, parameter.data(), sizeof copy);
  return copy;
}

// A pointer and a length out of a parameter.
inline Result<ByteSpan> bytes_at(void* data, CK_ULONG size) {
  P11EMU_TRY(valid_parameter((data != nullptr || size == 0) && size <= INT_MAX));
  return ByteSpan(static_cast<std::uint8_t*>(data), size);
}

}  // namespace p11emu::token
