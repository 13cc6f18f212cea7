#pragma once

#include "emulator/call.h"
#include "provider/layers/operation_tracker.h"

namespace p11emu {

// Turns live calls into the emulator's Call records.
class CallDescriber {
 public:
  explicit CallDescriber(Layer& keys) : operations_(keys) {}

  // Fills `record`, around making the call with `send`. That may read all of the record but its
  // outcome and output.
  template <class Send>
  Status describe(const Invocation& call, Call& record, Send send) {
    const ByteOutput output = describe_arguments(call, record);
    const Status status = operations_.follow(call, record.operation, send);
    describe_result(status, output, record);
    return status;
  }

  // Of a batch that has not been sent yet: all but outcomes and outputs.
  std::vector<Call> describe_operations(const Invocation& call, const args::Batch& batch);
  // Of a batch whose call has returned `status`. Adds their bytes to its record.
  std::vector<Call> describe_results(const Invocation& call, const args::Batch& batch,
                                     Status status, Call& record);

 private:
  // Returns where the call's output goes.
  ByteOutput describe_arguments(const Invocation& call, Call& record);
  static void describe_result(Status status, const ByteOutput& output, Call& record);

  OperationTracker operations_;
};

}  // namespace p11emu
