// Holds a call from a trace against a device's rules.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "emulator/device/traffic.h"
#include "emulator/rules/rulebook.h"
#include "emulator/trace/traced_call.h"

namespace p11emu {

class RecordedMaking;

// What a trace shows about a call beyond its Call. What is empty is unknown.
struct Circumstances {
  struct Progress {
    ByteCount input;
    bool has_update = false;
  };

  // With the one that C_OpenSession opens.
  std::optional<std::uint64_t> sessions;
  std::optional<std::uint64_t> own_sessions;
  std::optional<std::uint64_t> user;
  // With the one that C_Login logs in.
  rules::Fact logins;
  std::optional<rules::Access> access;
  std::optional<rules::LoggedIn> login;
  std::optional<rules::Busy> busy;
  std::optional<OperationSet> running;
  // Of the operation, before this call.
  std::optional<Progress> earlier;
  // Whether the template set CKA_TOKEN to true, for each object that the call makes. A trace
  // without templates shows that much.
  std::array<std::optional<bool>, 2> asks_for_token;
  bool key_size_is_assumed = false;
  // As in rules::Evidence.
  bool is_new_key = true;
  // Whether the call meets no other on the device, as with delays off.
  bool is_untimed = false;
  // Otherwise, what it meets. It is asked only if a rule wants to know, as in the module.
  const std::function<Traffic()>* traffic = nullptr;
  // For its templates, parameter and second key.
  const TracedCall* traced = nullptr;
  // As the device would hold it.
  const TracedObject* key = nullptr;
  const RecordedMaking* making = nullptr;
};

// Where the trace leaves a few values open, as for the curve of a 256-bit key, it tries each, and
// refuses only if all are refused. An operation of a batch counts as its single-part call.
rules::Decision decide_recorded(const rules::Rulebook& rulebook, const Call& call,
                                const Circumstances& circumstances = {});

}  // namespace p11emu
