#include "clients/measure/progress.h"

#include <fmt/core.h>
#include <unistd.h>

namespace p11emu::clients {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr Duration kBetweenDrawings = std::chrono::milliseconds(250);

}  // namespace

Progress::Progress(Budget budget) : budget_(budget), on_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (on_terminal_) {
    std::fwrite(kClearLine.data(), 1, kClearLine.size(), stderr);
  }
}

void Progress::begin(std::string task) {
  task_ = std::move(task);
  next_drawing_ = budget_.now();
  update();
}

void Progress::update() {
  if (on_terminal_ && budget_.now() >= next_drawing_) {
    fmt::print(stderr, "{}Measuring {} (at most {:.0f} s to go)", kClearLine, task_,
               to_seconds(budget_.remaining()));
    next_drawing_ = budget_.now() + kBetweenDrawings;
  }
}

}  // namespace p11emu::clients
