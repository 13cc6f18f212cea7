#include "clients/module/throwaway_token.h"

#include <array>
#include <cstdlib>

#include "clients/module/module_error.h"
#include "clients/module/session.h"
#include "provider/cryptoki/names.h"

namespace p11emu::clients {

ThrowawayToken::ThrowawayToken() {
  std::string name = std::filesystem::temp_directory_path() / "p11emu-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make " + name + " for a throwaway token (see TMPDIR)");
  }
  folder_ = name;
  setenv("P11EMU_TOKEN_DIR", folder_.c_str(), /*overwrite=*/1);
}

ThrowawayToken::~ThrowawayToken() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Token ThrowawayToken::initialise(const Module& module) {
  std::array<CK_UTF8CHAR, sizeof(CK_TOKEN_INFO::label)> label{};
  write_padded(label, "throwaway");
  const CK_SLOT_ID slot = module.tokens().at(0).slot;
  P11EMU_CALL(module, C_InitToken, slot, c_text(kPin), kPin.size(), label.data());

  const Session session(module, slot, CKF_RW_SESSION);
  P11EMU_CALL(session, C_Login, session.handle(), CKU_SO, c_text(kPin), kPin.size());
  P11EMU_CALL(session, C_InitPIN, session.handle(), c_text(kPin), kPin.size());
  return module.tokens().at(0);
}

}  // namespace p11emu::clients
