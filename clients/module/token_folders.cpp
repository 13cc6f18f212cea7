#include "clients/module/token_folders.h"

namespace p11emu::clients {

bool is_token_folder(const std::filesystem::path& root, const std::string& name) {
  constexpr std::size_t kSerialDigits = 16;
  return name.size() == kSerialDigits &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos &&
         is_directory(root / name);
}

std::vector<std::filesystem::path> token_folders_in(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(root, missing)) {
    if (is_token_folder(root, entry.path().filename())) {
      folders.push_back(entry.path());
    }
  }
  return folders;
}

}  // namespace p11emu::clients
