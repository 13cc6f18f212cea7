// The rule that gathers the small updates of a digest, MAC or signature into few large ones.
#pragma once

#include <utility>

#include "emulator/call.h"

namespace p11emu {

// Whether the operation only absorbs its input, and can take it in parts.
inline bool can_coalesce(const Operation& operation) {
  const Family family = operation.bulk().family();
  const bool absorbs = operation.role == Role::kDigest || operation.role == Role::kSign ||
                       operation.role == Role::kVerify;
  return absorbs && (family == Family::kDigest || family == Family::kMac);
}

// Counts the bytes of one operation; whoever has the bytes themselves does as it says.
class Coalescer {
 public:
  // What becomes of an update's bytes, from the front.
  struct Division {
    // They fill the buffer, which is then sent.
    ByteCount fill;
    // They would fill the empty buffer, so they are sent as they are.
    ByteCount pass;
    ByteCount hold;
  };

  explicit Coalescer(ByteCount capacity) : capacity_(capacity) {}

  Division update(ByteCount size) {
    Division division;
    if (!held_.empty() && held_ + size >= capacity_) {
      division.fill = capacity_ - held_;
      held_ = {};
    }
    const ByteCount rest = size - division.fill;
    (rest >= capacity_ ? division.pass : division.hold) = rest;
    held_ = held_ + division.hold;
    sent_ = sent_ || division.hold != size;
    return division;
  }

  // Before a call that must see all input so far. Returns how much there was to send.
  ByteCount flush() {
    sent_ = true;
    return std::exchange(held_, {});
  }

  // If so, the operation ends with one single-part call on what is held.
  [[nodiscard]] bool nothing_sent() const { return !sent_; }

 private:
  ByteCount capacity_;
  ByteCount held_;
  bool sent_ = false;
};

}  // namespace p11emu
