#pragma once

#include <filesystem>
#include <istream>
#include <string>
#include <vector>

namespace p11emu::clients {

// Adds the calls in a log of pkcs11-spy to the trace at `path`. Returns what had to be assumed,
// a sentence each. Throws std::runtime_error past the limit on threads.
std::vector<std::string> import_spy_log(std::istream& log, const std::filesystem::path& path);

}  // namespace p11emu::clients
