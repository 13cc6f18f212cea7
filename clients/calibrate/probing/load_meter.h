#pragma once

#include "clients/calibrate/probing/probe.h"

namespace p11emu::clients {

// Doubles the number of threads until more bring no more throughput. It takes at most 64 sessions,
// and half of those that the token has. `connection` must outlive it.
LoadMeter thread_load_meter(const Connection& connection);

// The token's limit on sessions, if it states one.
std::optional<std::uint32_t> session_limit_of(const Token& token);

}  // namespace p11emu::clients
