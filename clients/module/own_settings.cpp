#include "clients/module/own_settings.h"

#include <unistd.h>

#include <string>
#include <string_view>

namespace p11emu::clients {

Environment::Variables only_settings(Environment::Variables chosen) {
  chosen.emplace("P11EMU_CONF", "/dev/null");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view text = *entry; text.starts_with("P11EMU_")) {
      chosen.emplace(text.substr(0, text.find('=')), std::nullopt);
    }
  }
  return chosen;
}

}  // namespace p11emu::clients
