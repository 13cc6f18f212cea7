#include "clients/module/throwaway_token.h"

#include <array>

#include "clients/module/module.h"
#include "clients/module/module_error.h"
#include "clients/module/own_settings.h"
#include "clients/module/session.h"
#include "common/cryptoki/names.h"

namespace p11emu::clients {

ThrowawayToken::ThrowawayToken()
    : environment_(
          {{"P11EMU_TOKEN_DIR", folder_.path().string()}, {"P11EMU_PIN", std::string(kPin)}}) {
  // Most devices let nobody initialise a token.
  const Environment no_device(
      only_settings({{"P11EMU_TOKEN_DIR", folder_.path().string()}, {"P11EMU_STRETCH", "off"}}));
  const Module module(own_module_path());
  std::array<CK_UTF8CHAR, sizeof(CK_TOKEN_INFO::label)> label{};
  write_padded(label, "throwaway");
  const CK_SLOT_ID slot = module.slots().at(0);
  P11EMU_CALL(module, C_InitToken, slot, c_text(kPin), kPin.size(), label.data());

  const Session session(module, slot, CKF_RW_SESSION);
  session.log_in(CKU_SO, kPin);
  P11EMU_CALL(session, C_InitPIN, session.handle(), c_text(kPin), kPin.size());
}

}  // namespace p11emu::clients
