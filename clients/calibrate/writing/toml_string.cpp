#include "clients/calibrate/writing/toml_string.h"

#include <nlohmann/json.hpp>

#include "clients/report/formats.h"

namespace p11emu::clients {

// Without control characters, a JSON string is a TOML string.
std::string toml_string(std::string_view text) {
  return nlohmann::json(on_one_line(text))
      .dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

}  // namespace p11emu::clients
