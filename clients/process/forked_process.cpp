#include "clients/process/forked_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>

namespace p11emu::clients {
namespace {

constexpr const char* kCannotFork = "cannot start another process";

// Repeats `transfer`, a send or recv from an offset on, until `size` bytes have passed.
template <class Transfer>
bool transfer_all(std::size_t size, Transfer transfer) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t more = TEMP_FAILURE_RETRY(transfer(done));
    if (more <= 0) {
      return false;
    }
    done += more;
  }
  return true;
}

bool send_bytes(int socket, const void* from, std::size_t size) {
  return transfer_all(size, [&](std::size_t done) {
    return send(socket, static_cast<const char*>(from) + done, size - done, MSG_NOSIGNAL);
  });
}

bool receive_bytes(int socket, void* into, std::size_t size) {
  return transfer_all(size, [&](std::size_t done) {
    return recv(socket, static_cast<char*>(into) + done, size - done, 0);
  });
}

}  // namespace

bool Channel::is_ready_within(Duration patience) const {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + patience;
  pollfd wanted{socket_, POLLIN, 0};
  const auto left = [&] {
    const auto time = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
    return time.count() < 0 ? 0 : static_cast<int>(time.count());
  };
  return TEMP_FAILURE_RETRY(poll(&wanted, 1, left())) > 0;
}

void Channel::send(std::string_view message) const {
  if (const std::size_t size = message.size(); send_bytes(socket_, &size, sizeof size)) {
    send_bytes(socket_, message.data(), size);
  }
}

std::optional<std::string> Channel::receive() const {
  std::size_t size = 0;
  if (!receive_bytes(socket_, &size, sizeof size)) {
    return std::nullopt;
  }
  std::string message(size, '\0');
  if (!receive_bytes(socket_, message.data(), size)) {
    return std::nullopt;
  }
  return message;
}

ForkedProcess::ForkedProcess(AsOrphan as_orphan, const std::function<void(Channel)>& work) {
  std::array<int, 2> ends{-1, -1};
  const int result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = Descriptor(result == 0 ? ends[0] : -1, kCannotFork);
  const Descriptor other_end(ends[1], kCannotFork);
  id_ = fork();
  if (id_ < 0) {
    throw std::system_error(errno, std::generic_category(), kCannotFork);
  }
  if (id_ > 0) {
    return;
  }
  if (as_orphan == AsOrphan::kIsKilled) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
  socket_ = {};
  try {
    work(Channel(other_end.get()));
  } catch (...) {
    // It must not unwind into its copy of the parent's work.
    _exit(1);
  }
  _exit(0);
}

ForkedProcess::~ForkedProcess() {
  // In both directions, so that it cannot get stuck sending what nobody will read.
  shutdown(socket_.get(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

// Closing would not do: processes that were forked later have inherited this end.
void ForkedProcess::dismiss() const { shutdown(socket_.get(), SHUT_WR); }

void ForkedProcess::kill() const { ::kill(id_, SIGKILL); }

}  // namespace p11emu::clients
