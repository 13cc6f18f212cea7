#pragma once

#include <memory>

#include "provider/interface/status.h"

namespace p11emu::token {

class Hasher;

struct OutputSize {
  std::size_t bytes = 0;
  // Otherwise the output may turn out shorter.
  bool exact = true;
};

// One mechanism with one key, in one direction. It computes and no more: the rules for buffers and
// for when an operation ends are kept by its caller. A session starts it again and again, so
// whatever is slow belongs in its constructor. It is aligned to keep other threads' data out of
// its cache lines.
class alignas(64) Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  virtual Status start(ByteView parameter) = 0;
  // Lets go of the caller's data, whether or not the message was finished.
  virtual void end() {}

  // What `update` or, if `last`, `finish` would write. That of `update` is always exact.
  [[nodiscard]] virtual OutputSize output_size(std::size_t input_size, bool last) const = 0;
  // Whether the output may start where the input does. They never overlap in any other way.
  [[nodiscard]] virtual bool works_in_place() const { return true; }

  // `output` is as long as `output_size` said.
  virtual Status update(ByteView input, ByteSpan output) = 0;
  // Takes the rest of the input, which may be all of it or none. Gives the length of the output.
  virtual Result<std::size_t> finish(ByteView input, ByteSpan output) = 0;
  // As `finish`, but the operation can go on as if it had not happened. Only called if the size
  // is not exact.
  virtual Result<std::size_t> rehearse(ByteView input, ByteSpan output) {
    return finish(input, output);
  }
  // In place of `finish`, when verifying.
  virtual Status verify(ByteView /*input*/, ByteView /*signature*/) {
    return CKR_FUNCTION_NOT_SUPPORTED;
  }

  // For the message-based functions: before a message's first part, and before its last.
  virtual Status begin_message(ByteView /*parameter*/, ByteView /*associated_data*/) {
    return CKR_FUNCTION_NOT_SUPPORTED;
  }
  virtual Status before_last_part(ByteView /*parameter*/) { return CKR_OK; }

  // Null unless this is a digest.
  virtual Hasher* digest() { return nullptr; }
};

using OperationPtr = std::unique_ptr<Operation>;

}  // namespace p11emu::token
