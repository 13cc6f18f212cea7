// The one way in which the command forks, talks to the new process, and waits for it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "clients/process/descriptor.h"
#include "common/text/units.h"

namespace p11emu::clients {

// Carries whole messages over a socket that it does not own. A signal handler may send and receive
// empty ones.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  // It can be read when receive() would not wait.
  [[nodiscard]] int descriptor() const { return socket_; }
  [[nodiscard]] bool is_ready_within(Duration patience) const;

  // The message is lost if the other process has gone.
  void send(std::string_view message) const;
  // Empty once the other process has gone, or has dismissed this one.
  [[nodiscard]] std::optional<std::string> receive() const;

 private:
  int socket_;
};

// What becomes of a forked process if its parent dies first.
enum class AsOrphan : std::uint8_t { kIsKilled, kFinishes };

class ForkedProcess {
 public:
  // The new process runs `work`, and then ends without destructors or exit handlers, which are the
  // parent's.
  ForkedProcess(AsOrphan as_orphan, const std::function<void(Channel to_parent)>& work);
  ForkedProcess(const ForkedProcess&) = delete;
  ForkedProcess& operator=(const ForkedProcess&) = delete;
  // Dismisses it, and waits until it has ended.
  ~ForkedProcess();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] Channel channel() const { return Channel(socket_.get()); }

  // Tells it that no more messages will come. It can still send some.
  void dismiss() const;
  void kill() const;

 private:
  Descriptor socket_;
  pid_t id_ = 0;
};

}  // namespace p11emu::clients
