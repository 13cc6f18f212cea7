#include "provider/layers/driver_layer.h"

#include "provider/layers/timeline.h"

namespace p11emu {

Status DriverLayer::handle(const Invocation& call) {
  Clock& clock = device_.clock();
  Timeline timeline(device_, clock.now() + device_.profile().driver.call);
  const Status status = below().handle({call.function, call.session, call.arguments, &timeline});

  ++calls_;
  if (timeline.requests() > 0) {
    requests_ += timeline.requests();
  }
  const Duration late = clock.now() - timeline.due();
  if (late <= Duration::zero()) {
    clock.wait_until(timeline.due());
    return status;
  }
  late_nanoseconds_ += static_cast<std::uint64_t>(late.count());
  if (timeline.has_work()) {
    ++overruns_;
    device_.note_overrun();
  }
  return status;
}

}  // namespace p11emu
