#pragma once

#include <cstdint>

#include "provider/cryptoki/pkcs11.h"

namespace p11emu {

// Every function of PKCS#11 3.0, in the order of its function list, and then the batch interface's.
// Traces store these numbers: add to them only at the end.
enum class Function : std::uint8_t {
#define CK_PKCS11_FUNCTION_INFO(name) name,
#include <pkcs11f.h>
#undef CK_PKCS11_FUNCTION_INFO
  C_SubmitBatch,
};

}  // namespace p11emu
