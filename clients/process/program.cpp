#include "clients/process/program.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "common/text/text.h"

namespace p11emu::clients {

Spawned spawn(const std::vector<std::string>& command, const sigset_t& mask, int flags,
              const posix_spawn_file_actions_t* files) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | flags));
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  return {child, error};
}

std::string cannot_run(const std::vector<std::string>& command, int error) {
  return fmt::format("cannot run {}: {}", in_quotes(command.front()), std::strerror(error));
}

ChildRunner::ChildRunner() {
  sigemptyset(&held_);
  for (const int signal :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE}) {
    sigaddset(&held_, signal);
  }
  // If it were ignored, as it may be by inheritance, the child's status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &held_, &original_mask_);
}

ChildRunner::Ending ChildRunner::run(const std::vector<std::string>& command) const {
  const auto [child, error] = spawn(command, original_mask_);
  if (error != 0) {
    fmt::print(stderr, "p11emu: {}\n", cannot_run(command, error));
    return {error == ENOENT ? 127 : 126, /*started=*/false};
  }

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&held_, &signal) < 0 || signal.si_signo == SIGCHLD) {
      continue;
    }
    // The terminal signals the child itself, but tells only a session's leader of a hang-up.
    const bool child_has_it = signal.si_code == SI_KERNEL
                                  ? signal.si_signo != SIGHUP && signal.si_signo != SIGALRM
                                  : signal.si_pid == child;
    if (!child_has_it) {
      kill(child, signal.si_signo);
    }
  }
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)};
}

}  // namespace p11emu::clients
