#pragma once

#include <array>

#include "emulator/call.h"
#include "emulator/config/vocabulary.h"

namespace p11emu {

// What a function is for, where a Call does not say.
enum class Purpose : std::uint8_t {
  kOther,
  // These two run while the module has no device, and cost nothing in the model.
  kLoading,
  kFinalize,
  kOpenSession,
  kCloseSession,
  kCloseAllSessions,
  kLogin,
  kLogout,
  kBeginSearch,
  kContinueSearch,
  kDestroyObject,
  kDigestKey,
  kSaveState,
  kRestoreState,
};

// By FunctionId.
using Purposes = std::array<Purpose, 256>;

Purposes purposes_of(const Vocabulary& vocabulary);

}  // namespace p11emu
