#include "clients/traces/check/running/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <fstream>
#include <set>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "clients/process/message.h"
#include "clients/process/program.h"

namespace p11emu::clients {
namespace {

// Whether any child is left.
bool reap(pid_t command, Keeper::Account& account) {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
    if (ended == command) {
      account.ended_by_itself = true;
      account.wait_status = status;
    }
  }
  return ended == 0;
}

// Signals the command's group, and each process outside it as that is orphaned and comes to us.
void end_descendants(pid_t command, int signal, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  Keeper::Account unused;
  if (reap(command, unused)) {
    kill(-command, signal);
  }
  std::set<pid_t> signalled;
  while (reap(command, unused) && std::chrono::steady_clock::now() < deadline) {
    std::ifstream children("/proc/thread-self/children");
    for (pid_t child = 0; children >> child;) {
      if (getpgid(child) != command && signalled.insert(child).second) {
        kill(child, signal);
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Keeper::Account keep(const std::vector<std::string>& words, int input, int output,
                     const sigset_t& mask, int lifeline) noexcept {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  // If it were ignored, as it may be by inheritance, the command's status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const int endings = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (endings < 0) {
    return {.start_error = errno};
  }

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  const Spawned command = spawn(words, mask, POSIX_SPAWN_SETSID, &files);
  Keeper::Account account{.start_error = command.error};
  if (command.error != 0) {
    return account;
  }

  std::array<pollfd, 2> events = {{{lifeline, POLLIN, 0}, {endings, POLLIN, 0}}};
  while (!account.ended_by_itself && events[0].revents == 0) {
    poll(events.data(), events.size(), -1);
    signalfd_siginfo ending{};
    std::ignore = read(endings, &ending, sizeof ending);
    account.left_processes = reap(command.id, account) && account.ended_by_itself;
  }
  // A script may have files to remove before it can run again.
  end_descendants(command.id, SIGTERM, std::chrono::seconds(1));
  end_descendants(command.id, SIGKILL, std::chrono::seconds(5));
  return account;
}

}  // namespace

Keeper::Keeper(const std::vector<std::string>& command, const Pipe& input, int output,
               const sigset_t& mask)
    : process_(AsOrphan::kFinishes, [&](Channel parent) {
        close(input.writer.get());
        const Account account =
            keep(command, input.reader.get(), output, mask, parent.descriptor());
        parent.send(Message().put(account).bytes());
      }) {}

Keeper::Account Keeper::account() const {
  const auto message = process_.channel().receive();
  if (!message) {
    throw std::runtime_error("the process that watched over the command was killed");
  }
  return Message(*message).take<Account>();
}

}  // namespace p11emu::clients
