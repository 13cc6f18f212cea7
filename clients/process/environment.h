#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <string>

namespace p11emu::clients {

// Changes environment variables, which are the module's settings, for as long as it lives.
class Environment {
 public:
  // An empty value removes the variable.
  using Variables = std::map<std::string, std::optional<std::string>>;

  explicit Environment(Variables variables) : others_(std::move(variables)) { exchange(); }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { exchange(); }

 private:
  void exchange() {
    for (auto& [name, value] : others_) {
      const char* text = std::getenv(name.c_str());
      const auto previous = text == nullptr ? std::nullopt : std::optional<std::string>(text);
      static_cast<void>(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()));
      value = previous;
    }
  }

  Variables others_;
};

}  // namespace p11emu::clients
