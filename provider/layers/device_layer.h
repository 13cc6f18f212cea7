#pragma once

#include "emulator/profile.h"
#include "provider/layers/call_describer.h"

namespace p11emu {

// Has the layer below compute each call, and adds the device's time for it to the timeline.
// It refuses what the device cannot do.
class DeviceLayer final : public StackedLayer {
 public:
  DeviceLayer(std::unique_ptr<Layer> back_end, const Profile& profile)
      : StackedLayer(std::move(back_end)), profile_(profile), describer_(below()) {}

  Status handle(const Invocation& call) override;

 private:
  [[nodiscard]] std::optional<args::Abort> refusal_of(const Invocation& call,
                                                      const Call& record) const;

  const Profile& profile_;
  CallDescriber describer_;
};

}  // namespace p11emu
