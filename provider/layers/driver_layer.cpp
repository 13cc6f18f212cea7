#include "provider/layers/driver_layer.h"

#include "provider/layers/timeline.h"

namespace p11emu {

Status DriverLayer::handle(const Invocation& call) {
  Timeline timeline(clock_, clock_.now() + call_cost_);
  const Status status = below().handle({call.function, call.session, call.arguments, &timeline});

  ++calls_;
  if (timeline.has_work()) {
    requests_ += timeline.requests();
  }
  const Duration late = clock_.now() - timeline.due();
  if (late <= Duration::zero()) {
    clock_.wait_until(timeline.due());
    return status;
  }
  late_nanoseconds_ += static_cast<std::uint64_t>(late.count());
  if (timeline.has_work()) {
    ++overruns_;
  }
  return status;
}

}  // namespace p11emu
