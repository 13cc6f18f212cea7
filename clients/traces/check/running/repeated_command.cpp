#include "clients/traces/check/running/repeated_command.h"

#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "clients/process/program.h"
#include "clients/traces/check/running/keeper.h"
#include "common/text/quantity.h"
#include "emulator/clock.h"
#include "emulator/trace/spool.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostOutputKept = std::size_t{1} << 20;

// Holds back the signals by which a user ends a program, for as long as it lives.
class PostponedSignals {
 public:
  PostponedSignals() {
    sigset_t held;
    sigemptyset(&held);
    sigprocmask(SIG_BLOCK, nullptr, &original_);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      if (action.sa_handler != SIG_IGN && sigismember(&original_, signal) == 0) {
        sigaddset(&held, signal);
      }
    }
    pending_ = {signalfd(-1, &held, SFD_CLOEXEC), "cannot wait for signals"};
    sigprocmask(SIG_BLOCK, &held, nullptr);
  }
  PostponedSignals(const PostponedSignals&) = delete;
  PostponedSignals& operator=(const PostponedSignals&) = delete;
  ~PostponedSignals() { sigprocmask(SIG_SETMASK, &original_, nullptr); }

  [[nodiscard]] const sigset_t& original_mask() const { return original_; }
  // It can be read once one has come.
  [[nodiscard]] int descriptor() const { return pending_.get(); }

 private:
  sigset_t original_{};
  Descriptor pending_;
};

// One call empties the pipe.
void take_output(int pipe, CommandEnding& ending) {
  std::string& output = ending.output;
  const std::size_t before = output.size();
  const int room = std::max(fcntl(pipe, F_GETPIPE_SZ), 0);
  output.resize(before + room);
  const ssize_t count = std::max<ssize_t>(read(pipe, &output[before], room), 0);
  output.resize(before + count);
  ending.output_size = ending.output_size + ByteCount(count);
  if (output.size() > 2 * kMostOutputKept) {
    output.erase(0, output.size() - kMostOutputKept);
  }
}

}  // namespace

std::string CommandEnding::text() const {
  if (!status) {
    return fmt::format("was ended at the time-out of {}", to_text(limit));
  }
  return signal != 0 ? fmt::format("died of signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exited with status {}", *status);
}

CommandEnding RepeatedCommand::run(Duration limit, const std::function<void(Duration)>& tick) {
  using std::chrono::seconds;
  const PostponedSignals signals;
  const Pipe output;
  fcntl(output.reader.get(), F_SETFL, O_NONBLOCK);
  RealClock clock;
  const Instant start = clock.now();
  CommandEnding ending{.deadline = start + limit, .limit = limit};
  Keeper keeper(words_, input_.rewind(), output.writer.get(), signals.original_mask());

  bool is_stopping = false;
  Instant next_tick = start + seconds(1);
  for (bool is_over = false; !is_over;) {
    std::array events = {pollfd{keeper.descriptor(), POLLIN, 0},
                         pollfd{output.reader.get(), POLLIN, 0}, input_.awaited(),
                         pollfd{is_stopping ? -1 : signals.descriptor(), POLLIN, 0}};
    const Duration wait =
        (is_stopping ? next_tick : std::min(next_tick, ending.deadline)) - clock.now();
    poll(events.data(), events.size(), std::max(static_cast<int>(to_seconds(wait) * 1000) + 1, 0));
    const auto& [account, written, input, signalled] = events;
    is_over = account.revents != 0;
    if (is_over || written.revents != 0) {
      take_output(written.fd, ending);
    }
    if (input.revents != 0) {
      input_.feed();
    }
    const Instant now = clock.now();
    if (signalled.revents != 0 || now >= ending.deadline) {
      keeper.stop();
      is_stopping = true;
    }
    if (now >= next_tick) {
      tick(now - start);
      next_tick = now + seconds(1);
    }
  }
  if (is_stopping) {
    // Killed processes leave shared memory, which is freed only while their trace exists.
    collect_orphaned_spools();
  }

  const Keeper::Account account = keeper.account();
  if (account.start_error != 0) {
    throw std::runtime_error(cannot_run(words_, account.start_error));
  }
  if (const int status = account.wait_status; account.ended_by_itself) {
    ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    ending.status = ending.signal != 0 ? 128 + ending.signal : WEXITSTATUS(status);
  }
  ending.time = clock.now() - start;
  ending.left_processes = account.left_processes;
  ending.output.erase(0, std::max(ending.output.size(), kMostOutputKept) - kMostOutputKept);
  return ending;
}

}  // namespace p11emu::clients
