#pragma once

#include <stdexcept>

namespace p11emu {

// One line that names the file, line and key, or the variable, and what was expected there.
class BadSetting : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace p11emu
