#include "tests/clients/support/json_fields.h"

#include <nlohmann/json.hpp>

namespace p11emu::test {

JsonFields::JsonFields(const std::string& text) {
  const auto flat = nlohmann::json::parse(text).flatten();
  for (const auto& item : flat.items()) {
    values_[item.key()] =
        item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
  }
}

std::string JsonFields::text(const std::string& pointer) const {
  if (!has(pointer)) {
    throw std::out_of_range("the JSON has no " + pointer);
  }
  return values_.at(pointer);
}

}  // namespace p11emu::test
