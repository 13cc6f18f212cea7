#pragma once

#include <map>
#include <string>

namespace p11emu::test {

// A JSON document's values by pointer, such as "/fits/0/algorithm".
class JsonFields {
 public:
  // Throws unless `text` is valid JSON in valid UTF-8.
  explicit JsonFields(const std::string& text);

  [[nodiscard]] bool has(const std::string& pointer) const { return values_.contains(pointer); }
  // A string as it is; any other value as JSON spells it. Both throw if there is no such value.
  [[nodiscard]] std::string text(const std::string& pointer) const;
  [[nodiscard]] double number(const std::string& pointer) const { return std::stod(text(pointer)); }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace p11emu::test
