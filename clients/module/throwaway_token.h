#pragma once

#include <string_view>

#include "clients/process/environment.h"
#include "clients/process/scratch_folder.h"

namespace p11emu::clients {

// A token of p11emu's own in a temporary folder. While it lives, it is the only one that the
// module finds. The module must not be initialised when it is made.
class ThrowawayToken {
 public:
  // The user's, and the security officer's.
  static constexpr std::string_view kPin = "throwaway";

  ThrowawayToken();

 private:
  ScratchFolder folder_;
  Environment environment_;
};

}  // namespace p11emu::clients
