// The module, token and keys that the command line names.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "clients/cli/command.h"
#include "clients/module/key_uri.h"
#include "clients/module/module.h"

namespace p11emu::clients {

struct Target {
  std::optional<std::filesystem::path> module;
  std::optional<std::string> profile;
  std::optional<std::string> token;
  std::optional<CK_SLOT_ID> slot;
  bool token_objects = false;
  std::optional<std::string> pin;
  std::vector<KeyUri> keys;
};

// They store into `target`, which must outlive them.
std::vector<Option> target_options(Target& target, bool takes_several_keys = false);

// The one of the module's `tokens` that fits the target. Throws if there is none, or several.
Token choose_token(const Module& module, const std::vector<Token>& tokens, const Target& target);

}  // namespace p11emu::clients
