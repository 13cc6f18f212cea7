#include "clients/process/interruption.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <string_view>
#include <tuple>

#include "clients/process/scratch_folder.h"
#include "clients/process/shared_with_workers.h"

namespace p11emu::clients {
namespace {

constexpr std::string_view kObjectsMayStay =
    "p11emu: stopped at once, so objects labelled p11emu... may still be on the token: destroy "
    "them\n";

std::atomic<bool> interrupted = false;
std::atomic<std::time_t> interrupted_at = 0;
std::atomic<bool> may_have_token_objects = false;
// The process that first took signals, and what it tells its workers.
std::atomic<pid_t> command_id = 0;
std::atomic<std::atomic<bool>*> command_was_interrupted = nullptr;

// A later signal ends the program, but timeout(1) sends its one signal twice.
void on_interrupt(int number) {
  if (getpid() == command_id) {
    *command_was_interrupted = true;
  }
  if (!interrupted.exchange(true)) {
    interrupted_at = std::time(nullptr);
  } else if (std::time(nullptr) - interrupted_at > 1) {
    if (may_have_token_objects) {
      std::ignore = write(STDERR_FILENO, kObjectsMayStay.data(), kObjectsMayStay.size());
    }
    ScratchFolder::remove_all_and_die(number);
  }
}

void take_for_interrupt(int number) {
  // It is never freed, since a signal may come while the program ends.
  static const auto* const kShared = new auto(shared_with_workers<std::atomic<bool>>());
  if (command_id == 0) {
    command_was_interrupted = kShared->get();
    command_id = getpid();
  }
  struct sigaction action {};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void spend_budgets_on_interrupt() {
  take_for_interrupt(SIGINT);
  take_for_interrupt(SIGTERM);
}

void expect_token_objects() {
  may_have_token_objects = true;
  if (struct sigaction now{}; sigaction(SIGHUP, nullptr, &now) == 0 && now.sa_handler != SIG_IGN) {
    take_for_interrupt(SIGHUP);
  }
}

bool was_interrupted() {
  const std::atomic<bool>* told = command_was_interrupted;
  return interrupted || (told != nullptr && *told);
}

}  // namespace p11emu::clients
