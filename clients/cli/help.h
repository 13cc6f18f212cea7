// What --help prints. CLI11's own layout changes between its releases, and some of them break an
// example into lines that cannot be pasted.
#pragma once

#include <span>

#include "clients/cli/command.h"

namespace p11emu::clients {

// `path` is as typed: "p11emu bench dual". `options` are all that it takes.
std::string help_text(const Command& command, std::string_view path,
                      std::span<const Option> options);

}  // namespace p11emu::clients
