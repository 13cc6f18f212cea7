#include "clients/traces/program_settings.h"

#include <algorithm>
#include <filesystem>

#include "clients/module/module.h"
#include "emulator/config/profile_reader.h"

namespace p11emu::clients {

Environment::Variables module_variables() {
  const std::string path = own_module_path();
  // Ours, libp11's engine's and pkcs11-provider's.
  return {{"P11EMU_MODULE", path}, {"PKCS11_MODULE_PATH", path}, {"PKCS11_PROVIDER_MODULE", path}};
}

std::string profile_setting(const std::string& name_or_path) {
  const bool is_shipped = std::ranges::count(shipped_profile_names(), name_or_path) > 0;
  return is_shipped ? name_or_path : std::filesystem::absolute(name_or_path).string();
}

}  // namespace p11emu::clients
