#pragma once

#include "emulator/profile.h"
#include "provider/interface/layer.h"

namespace p11emu {

// Leaves the mechanisms that a profile does not support out of a token's lists.
class MechanismFilter final : public StackedLayer {
 public:
  MechanismFilter(std::unique_ptr<Layer> below, const Profile& profile)
      : StackedLayer(std::move(below)), profile_(profile) {}

  Status handle(const Invocation& call) override;

 private:
  Status list(const Invocation& call, const args::GetMechanismList& wanted);
  Status describe(const Invocation& call, const args::GetMechanismInfo& wanted);
  [[nodiscard]] bool is_offered(CK_MECHANISM_TYPE mechanism, Role role) const;
  [[nodiscard]] bool is_offered(CK_MECHANISM_TYPE mechanism) const;

  const Profile& profile_;
};

}  // namespace p11emu
