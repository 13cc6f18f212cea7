#pragma once

#include <filesystem>
#include <memory>

#include "provider/interface/layer.h"

namespace p11emu::token {

// The built-in tokens that live in `folder`. Throws std::runtime_error, with one line that names
// the cause, if the folder cannot be used.
std::unique_ptr<Layer> open_tokens(const std::filesystem::path& folder);

}  // namespace p11emu::token
