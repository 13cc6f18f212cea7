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

// A call that must come after all of an operation's input so far.
struct Interruption {
  // The operation that it adds input to.
  std::optional<Role> feeds;
  bool saves_state = false;

  static Interruption dual_update(Role hash, bool asks_size) {
    return {asks_size ? std::nullopt : std::optional(hash)};
  }
  static Interruption digest_key() { return {Role::kDigest}; }
  static Interruption get_operation_state() { return {.saves_state = true}; }
};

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

  // What becomes of the call that ends the operation.
  struct Ending {
    // It is replaced by one single-part call on `held` bytes.
    bool as_single_part = false;
    // An update of `held` bytes goes before it.
    bool after_update = false;
    ByteCount held;
  };

  // `logouts` is how many the process has made so far.
  explicit Coalescer(ByteCount capacity, Role role = Role::kDigest, std::uint64_t logouts = 0)
      : capacity_(capacity), logouts_(logouts), role_(role) {}

  [[nodiscard]] bool must_flush_before(const Interruption& call) const {
    return call.saves_state || call.feeds == role_;
  }

  // A logout may have ended a keyed operation, and only the token can tell: if this is true, the
  // next update follows a flush and is sent as it is.
  bool notices_logout(std::uint64_t logouts) {
    return role_ != Role::kDigest && std::exchange(logouts_, logouts) != logouts;
  }

  Division update(ByteCount size) {
    updated_ = true;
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

  // For C_DigestFinal and its like. `asks_size` is whether it has no buffer for its output.
  Ending finish(bool asks_size) {
    if (nothing_sent()) {
      return {.as_single_part = true, .held = held_};
    }
    const ByteCount held = asks_size ? ByteCount() : flush();
    return {.after_update = !held.empty(), .held = held};
  }

  // For C_Digest and its like. After updates that is a mistake, which the token can only refuse
  // if it has seen one, even an empty one.
  Ending finish_whole() {
    return updated_ ? Ending{.after_update = true, .held = flush()} : Ending();
  }

  // If so, the operation ends with one single-part call on what is held.
  [[nodiscard]] bool nothing_sent() const { return !sent_; }

 private:
  ByteCount capacity_;
  ByteCount held_;
  std::uint64_t logouts_;
  Role role_;
  bool updated_ = false;
  bool sent_ = false;
};

}  // namespace p11emu
