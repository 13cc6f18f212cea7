#include "clients/module/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "clients/cli/option_values.h"

namespace p11emu::clients {
namespace {

std::string tokens_text(const std::vector<Token>& tokens) {
  std::vector<std::string> names;
  names.reserve(tokens.size());
  for (const Token& token : tokens) {
    names.push_back(fmt::format("\"{}\" in slot {}", token.label(), token.slot));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

std::vector<Option> target_options(Target& target, bool takes_several_keys) {
  return {
      {"--module", "FILE", "The PKCS#11 module (default: p11emu's own)", store_in(target.module)},
      {"--profile", "NAME", "The device that p11emu's module stands in for; sets P11EMU_PROFILE",
       store_in(target.profile)},
      {"--token", "LABEL", "The token, if there are several", store_in(target.token)},
      {"--slot", "ID", "The token, by its slot",
       [&target](const std::string& id) { target.slot = parse_whole_number(id); }},
      {"--pin", "PIN", "The user's PIN (default: P11EMU_PIN, else a prompt on a terminal)",
       store_in(target.pin)},
      {.name = "--key",
       .value = "URI",
       .help = "A key to use in place of a session key, as pkcs11:object=mykey",
       .store = [&target](const std::string& uri) { target.keys.emplace_back(uri); },
       .repeats = takes_several_keys},
  };
}

Token choose_token(const Module& module, const std::vector<Token>& tokens, const Target& target) {
  if (tokens.empty()) {
    throw std::runtime_error(
        "the module has no initialised token: make one, as with pkcs11-tool --init-token");
  }
  std::vector<Token> matching;
  std::ranges::copy_if(tokens, std::back_inserter(matching), [&](const Token& token) {
    return target.token.value_or(token.label()) == token.label() &&
           target.slot.value_or(token.slot) == token.slot &&
           std::ranges::all_of(target.keys,
                               [&](const KeyUri& key) { return key.matches(module, token); });
  });
  if (matching.empty()) {
    throw std::runtime_error(fmt::format(
        "no token matches --token, --slot or --key: the module has {}", tokens_text(tokens)));
  }
  // A guess could spend a login attempt on the wrong token.
  if (matching.size() > 1) {
    throw UsageError(fmt::format("choose a token with --token or --slot: the module has {}",
                                 tokens_text(matching)));
  }
  return matching.front();
}

}  // namespace p11emu::clients
