#pragma once

#include <string>

#include "clients/measure/budget.h"

namespace p11emu::clients {

// One line on standard error that says what is being measured; nothing unless that is a terminal.
class Progress {
 public:
  explicit Progress(Budget budget);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void begin(std::string task);
  // Cheap to call often: it draws a few times a second.
  void update();

 private:
  Budget budget_;
  bool on_terminal_;
  std::string task_;
  Instant next_drawing_;
};

}  // namespace p11emu::clients
