#include "clients/process/scratch_folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

namespace p11emu::clients {
namespace {

constexpr std::array kSignalsThatEndNothing = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH,
                                               SIGTSTP, SIGTTIN, SIGTTOU};

// The sockets to the janitors, each plus one, and the process that they serve.
std::array<std::atomic<int>, 8> janitor_sockets;
std::atomic<pid_t> janitors_master;

void replace_socket(int old_socket, int new_socket) {
  if (const auto place = std::find(janitor_sockets.begin(), janitor_sockets.end(), old_socket + 1);
      place != janitor_sockets.end()) {
    *place = new_socket + 1;
  }
}

// The portable release runs on a glibc that lacks closefrom.
void close_all_but(int kept) {
  std::error_code ignored;
  const std::vector<std::filesystem::path> open_files(
      std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  for (const std::filesystem::path& file : open_files) {
    if (const int descriptor = std::stoi(file.filename()); descriptor != kept) {
      close(descriptor);
    }
  }
}

// Removes the folder when asked to, and once more when the last process that could write to it
// has gone. So only after SIGKILL does the folder outlive the command, and only for a moment.
void serve_as_janitor(Channel master, const std::filesystem::path& folder) {
  setsid();
  close_all_but(master.descriptor());
  for (bool asked = true; asked; master.send({})) {
    asked = master.receive().has_value();
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
}

// Those that are ignored, as under nohup, or already caught stay so.
void catch_deadly_signals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL &&
        std::ranges::count(kSignalsThatEndNothing, signal) == 0) {
      action.sa_handler = ScratchFolder::remove_all_and_die;
      sigfillset(&action.sa_mask);
      sigaction(signal, &action, nullptr);
    }
  }
}

// No signal may come between making the folder and being ready to remove it. The janitor is born
// with them all held, and so outlives one that is sent to the whole group.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &original_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &original_, nullptr); }

 private:
  sigset_t original_{};
};

}  // namespace

ScratchFolder::ScratchFolder() {
  const HeldSignals held;
  std::string name = absolute(std::filesystem::temp_directory_path()) / "p11emu-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make " + name + " (see TMPDIR)");
  }
  path_ = name;
  try {
    janitor_.emplace(AsOrphan::kFinishes,
                     [this](Channel master) { serve_as_janitor(master, path_); });
  } catch (...) {
    rmdir(path_.c_str());
    throw;
  }
  janitors_master = getpid();
  replace_socket(-1, janitor_->channel().descriptor());
  catch_deadly_signals();
}

ScratchFolder::~ScratchFolder() {
  const HeldSignals held;
  replace_socket(janitor_->channel().descriptor(), -1);
  janitor_.reset();
}

void ScratchFolder::remove_all_and_die(int signal) {
  for (const int socket_plus_one : janitor_sockets) {
    if (socket_plus_one != 0 && janitors_master == getpid()) {
      const Channel janitor(socket_plus_one - 1);
      janitor.send({});
      std::ignore = janitor.receive();
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace p11emu::clients
