#pragma once

#include <filesystem>

namespace p11emu::test {

std::filesystem::path source_path(const std::filesystem::path& relative);
std::filesystem::path build_path(const std::filesystem::path& relative);
std::filesystem::path module_path();
std::filesystem::path command_path();
std::filesystem::path softhsm_path();

}  // namespace p11emu::test
