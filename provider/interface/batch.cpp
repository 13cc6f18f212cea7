#include "provider/interface/batch.h"

#include <utility>

#include "provider/interface/dual_step.h"
#include "provider/interface/secret_bytes.h"

namespace p11emu {
namespace {

ByteSpan bytes_of(const P11EMU_BUFFER& piece) { return {piece.data, piece.length}; }

void scatter(ByteView bytes, Pieces pieces) {
  for (const P11EMU_BUFFER& piece : pieces) {
    const std::size_t size = std::min(bytes.size(), piece.length);
    std::ranges::copy(bytes.first(size), piece.data);
    bytes = bytes.subspan(size);
  }
}

class BatchRunner {
 public:
  BatchRunner(Layer& back_end, const Invocation& call) : back_end_(back_end), call_(call) {}

  Status run(BatchedOperation& operation) {
    Status status = CKR_HOST_MEMORY;
    try {
      status = produce(operation);
    } catch (const std::bad_alloc&) {
      operation.output_size = 0;
    }
    // The next operation needs the session, whatever became of this one.
    if (const CK_FLAGS left = std::exchange(active_, 0); left != 0) {
      return back_end_.handle(call_.with(args::Abort{left, status}));
    }
    return status;
  }

 private:
  Status produce(BatchedOperation& operation) {
    const ByteView input = gather(operation.input);
    // Nothing is written before the MAC is known to work, as the output may replace the input.
    const bool direct = operation.output.size() == 1 && !operation.mac;
    ByteSpan room = direct ? bytes_of(operation.output.front()) : ByteSpan();
    // The standard lets a module's buffers overlap only if they start together.
    room = overlap(input, room) && input.data() != room.data() ? ByteSpan() : room;
    ByteView output = P11EMU_TRY(compute(operation.begin, input, room));
    if (operation.mac) {
      joined_.assign(operation.header.begin(), operation.header.end());
      append(output);
      append(P11EMU_TRY(compute(*operation.mac, joined_, {})));
      output = ByteView(joined_).subspan(operation.header.size());
    }
    operation.output_size = output.size();
    if (output.data() != room.data()) {
      P11EMU_TRY(require(output.size() <= total_size(operation.output), CKR_BUFFER_TOO_SMALL));
      scatter(output, operation.output);
    }
    return CKR_OK;
  }

  void append(ByteView bytes) { joined_.insert(joined_.end(), bytes.begin(), bytes.end()); }

  ByteView gather(Pieces pieces) {
    if (pieces.size() == 1) {
      return bytes_of(pieces.front());
    }
    joined_.clear();
    for (const P11EMU_BUFFER& piece : pieces) {
      append(bytes_of(piece));
    }
    return joined_;
  }

  // The output is in `room` if it fits, and otherwise in our own buffer.
  Result<ByteView> compute(const args::Begin& begin, ByteView input, ByteSpan room) {
    P11EMU_TRY(back_end_.handle(call_.with(begin)));
    active_ = flag_of(begin.kind);
    CK_ULONG size = room.size();
    const auto step = [&](std::uint8_t* data) {
      return back_end_.handle(
          call_.with(args::Step{begin.kind, Part::kWhole, input, {data, size}}));
    };
    Status status = step(room.data());
    if (ByteOutput(room.data(), size).only_sized(status)) {
      // Never empty, which would be another size query.
      spare_.resize(size + 1);
      room = spare_;
      status = step(room.data());
    }
    active_ = status == CKR_BUFFER_TOO_SMALL ? active_ : 0;
    P11EMU_TRY(status);
    return room.first(size);
  }

  Layer& back_end_;
  const Invocation& call_;
  // The flag of the operation that was begun and has not ended.
  CK_FLAGS active_ = 0;
  SecretBytes joined_;
  SecretBytes spare_;
};

}  // namespace

std::size_t total_size(Pieces pieces) {
  std::size_t size = 0;
  for (const P11EMU_BUFFER& piece : pieces) {
    size += piece.length;
  }
  return size;
}

Status run_as_separate_calls(Layer& back_end, const Invocation& call, const args::Batch& batch) {
  // A bad session is the batch's failure, not an operation's.
  P11EMU_TRY(back_end.handle(call.with(args::Abort{0, CKR_OK})));
  BatchRunner runner(back_end, call);
  for (BatchedOperation& operation : batch.operations) {
    if (operation.result.ok()) {
      operation.result = runner.run(operation);
    }
  }
  return CKR_OK;
}

}  // namespace p11emu
