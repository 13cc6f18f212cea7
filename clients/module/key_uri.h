#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "clients/module/module.h"

struct p11_kit_uri;

namespace p11emu::clients {

// A PKCS#11 URI (RFC 7512). It may hold a PIN, so no message repeats it.
class KeyUri {
 public:
  // Throws if `text` is not one.
  explicit KeyUri(const std::string& text);

  [[nodiscard]] bool matches(const Token& token) const;
  // A search template that points into this object.
  [[nodiscard]] std::vector<CK_ATTRIBUTE> attributes() const;
  [[nodiscard]] std::optional<std::string> pin() const;

 private:
  std::shared_ptr<p11_kit_uri> uri_;
};

}  // namespace p11emu::clients
