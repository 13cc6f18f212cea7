#pragma once

#include <filesystem>

#include "clients/calibrate/samples.h"

namespace p11emu::clients {

// A CSV file, the output of `openssl speed`, or that of `p11emu bench` in any format. Gives at
// least one sample, or throws an error that names the file and the cause.
Samples read_table(const std::filesystem::path& path);

}  // namespace p11emu::clients
