// One trip to the device, and what it costs a caller that has the device to itself.
#pragma once

#include "emulator/call.h"
#include "emulator/profile.h"

namespace p11emu {

// What a request asks for. The algorithms' share is already a time.
struct Request {
  EngineId engine = kMainEngine;
  Buffer in;
  Buffer out;
  Duration per_op{};
  Duration compute{};
  Duration correction{};
};

// The terms of the model in docs/model.md.
struct PricedRequest : Request {
  Duration copying{};
  Duration bus{};
  Duration stream{};
  Duration service{};
};

PricedRequest price(const Profile& profile, const Request& request);

}  // namespace p11emu
