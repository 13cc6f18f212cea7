// The built-in token's files, as far as the command knows them: see docs/token-format.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace p11emu::clients {

// A token's folder has its serial number for a name.
bool is_token_folder(const std::filesystem::path& root, const std::string& name);

// Empty if `root` is missing or cannot be read.
std::vector<std::filesystem::path> token_folders_in(const std::filesystem::path& root);

}  // namespace p11emu::clients
