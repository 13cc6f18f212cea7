// A trace's calls one by one, in the order of their starts. All of these stream.
#pragma once

#include <cstdio>

#include "clients/traces/recording.h"

namespace p11emu::clients {

// A line for each call.
void print_calls(const Trace& trace, std::FILE* out);

// The Trace Event format, which ui.perfetto.dev and chrome://tracing open.
void export_for_perfetto(const Trace& trace, std::FILE* out);

}  // namespace p11emu::clients
