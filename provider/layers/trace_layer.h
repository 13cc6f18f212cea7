#pragma once

#include <mutex>

#include "emulator/trace/search_numbers.h"
#include "provider/layers/call_describer.h"
#include "provider/layers/trace_recorder.h"

namespace p11emu {

class DriverLayer;

// The top of the stack: records each call as the application made it.
class TraceLayer final : public StackedLayer {
 public:
  // Key sizes are read from `back_end`. `driver` is `below`, or null if there is no device.
  TraceLayer(std::unique_ptr<Layer> below, TraceRecorder& recorder, Layer& back_end,
             DriverLayer* driver)
      : StackedLayer(std::move(below)),
        recorder_(recorder),
        driver_(driver),
        describer_(back_end) {}

  Status handle(const Invocation& call) override;

 private:
  std::uint64_t number_of_search(Template match);

  TraceRecorder& recorder_;
  DriverLayer* driver_;
  CallDescriber describer_;
  // Copying this is quicker than the string instruction that a compiler zeroes so much with.
  TracedCall blank_;
  std::mutex searches_mutex_;
  SearchNumbers searches_;
};

}  // namespace p11emu
