#include "emulator/replay/purposes.h"

#include <algorithm>

namespace p11emu {
namespace {

using enum Purpose;

constexpr auto kPurposes = std::to_array<std::pair<std::string_view, Purpose>>({
    {"C_Initialize", kLoading},
    {"C_GetFunctionList", kLoading},
    {"C_GetInterfaceList", kLoading},
    {"C_GetInterface", kLoading},
    {"C_Finalize", kFinalize},
    {"C_OpenSession", kOpenSession},
    {"C_CloseSession", kCloseSession},
    {"C_CloseAllSessions", kCloseAllSessions},
    {"C_Login", kLogin},
    {"C_LoginUser", kLogin},
    {"C_Logout", kLogout},
    {"C_FindObjectsInit", kBeginSearch},
    {"C_FindObjects", kContinueSearch},
    {"C_FindObjectsFinal", kContinueSearch},
    {"C_DestroyObject", kDestroyObject},
    {"C_DigestKey", kDigestKey},
    {"C_GetOperationState", kSaveState},
    {"C_SetOperationState", kRestoreState},
});

}  // namespace

Purposes purposes_of(const Vocabulary& vocabulary) {
  Purposes purposes{};
  for (const auto& [name, purpose] : kPurposes) {
    const auto found = std::ranges::find(vocabulary.functions, name);
    if (found != vocabulary.functions.end()) {
      purposes[found - vocabulary.functions.begin()] = purpose;
    }
  }
  return purposes;
}

}  // namespace p11emu
