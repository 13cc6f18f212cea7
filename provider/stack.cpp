#include "provider/stack.h"

#include "provider/token/token.h"

namespace p11emu {

Stack::Stack(Settings settings, CK_FLAGS /*initialize_flags*/, Clock& /*clock*/)
    : settings_(std::move(settings)), top_(token::open_tokens(settings_.token_dir)) {}

Status Stack::read_statistics(DeviceStatistics& /*statistics*/) const {
  return CKR_FUNCTION_NOT_SUPPORTED;
}

}  // namespace p11emu
