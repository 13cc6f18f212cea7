#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "provider/interface/status.h"

namespace p11emu {

// A buffer of the caller's, under the standard's convention for output of variable length:
// without a buffer the call only asks for the size, and a short one gets the size and an error.
template <class T>
class Output {
 public:
  // For calls that have no output.
  Output() = default;
  Output(T* data, CK_ULONG& length) : data_(data), length_(&length) {}

  [[nodiscard]] bool exists() const { return length_ != nullptr; }
  [[nodiscard]] bool is_size_query() const { return exists() && data_ == nullptr; }
  [[nodiscard]] bool holds(std::size_t size) const { return data_ != nullptr && size <= *length_; }

  // The room before the call, and what was written after it.
  [[nodiscard]] std::span<T> buffer() const { return {data_, data_ == nullptr ? 0 : *length_}; }

  // Answers a call whose buffer is missing or does not hold `size` elements.
  Status report_size(std::size_t size) const {
    *length_ = size;
    return require(is_size_query(), CKR_BUFFER_TOO_SMALL);
  }

  void set_written(std::size_t size) const { *length_ = size; }

  // The whole convention, for output that is already at hand.
  Status write(std::span<const T> values) const {
    if (!holds(values.size())) {
      return report_size(values.size());
    }
    std::copy(values.begin(), values.end(), data_);
    set_written(values.size());
    return CKR_OK;
  }

  // Whether a call that returned `status` only gave a size, and so changed nothing.
  [[nodiscard]] bool only_sized(Status status) const {
    return status == CKR_BUFFER_TOO_SMALL || (status.ok() && is_size_query());
  }

  // For passing on to another module.
  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] CK_ULONG* length() const { return length_; }

 private:
  T* data_ = nullptr;
  CK_ULONG* length_ = nullptr;
};

using ByteOutput = Output<std::uint8_t>;

}  // namespace p11emu
