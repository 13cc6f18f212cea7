#pragma once

#include <string_view>

#include "clients/module/module.h"
#include "clients/module/scratch_folder.h"

namespace p11emu::clients {

// A token of p11emu's own in a temporary folder, for a user who has made none yet.
class ThrowawayToken {
 public:
  static constexpr std::string_view kPin = "throwaway";

  // Points P11EMU_TOKEN_DIR at the folder, so it must come before C_Initialize.
  ThrowawayToken();

  // `module` must be p11emu's own, with no back end.
  static Token initialise(const Module& module);

 private:
  ScratchFolder folder_;
};

}  // namespace p11emu::clients
