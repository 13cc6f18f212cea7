#include "clients/module/key_uri.h"

// Keeps out p11-kit's copy of the standard's types, which would clash with ours.
#define PKCS11_H
#include <fmt/core.h>
#include <p11-kit/uri.h>

namespace p11emu::clients {

KeyUri::KeyUri(const std::string& text) : uri_(p11_kit_uri_new(), p11_kit_uri_free) {
  const int result = p11_kit_uri_parse(text.c_str(), P11_KIT_URI_FOR_ANY, uri_.get());
  if (result != P11_KIT_URI_OK || p11_kit_uri_any_unrecognized(uri_.get()) != 0) {
    throw std::runtime_error(fmt::format(
        "expected a URI such as pkcs11:object=mykey. {}",
        result != P11_KIT_URI_OK ? p11_kit_uri_message(result) : "It has an unknown attribute"));
  }
  if (p11_kit_uri_get_pin_source(uri_.get()) != nullptr) {
    throw std::runtime_error("pin-source is not supported; give the PIN in P11EMU_PIN");
  }
}

bool KeyUri::matches(const Token& token) const {
  const CK_SLOT_ID slot = p11_kit_uri_get_slot_id(uri_.get());
  return (slot == static_cast<CK_SLOT_ID>(-1) || slot == token.slot) &&
         p11_kit_uri_match_token_info(uri_.get(), &token.info) != 0;
}

std::vector<CK_ATTRIBUTE> KeyUri::attributes() const {
  CK_ULONG count = 0;
  const CK_ATTRIBUTE* first = p11_kit_uri_get_attributes(uri_.get(), &count);
  return {first, first + count};
}

std::optional<std::string> KeyUri::pin() const {
  const char* pin = p11_kit_uri_get_pin_value(uri_.get());
  return pin == nullptr ? std::nullopt : std::optional<std::string>(pin);
}

}  // namespace p11emu::clients
