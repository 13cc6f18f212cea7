#pragma once

#include <poll.h>

#include <string>

#include "clients/process/descriptor.h"

namespace p11emu::clients {

// Gives each run of a command the same standard input: ours if that is a file or a pipe, and else
// none. It takes from a pipe only what a run has read, since the rest may be a shell's script.
class RepeatedInput {
 public:
  RepeatedInput();

  // Starts from the beginning. The command reads the pipe's reader, which may be a file.
  const Pipe& rewind();

  // What to wait for before feed() is called.
  [[nodiscard]] pollfd awaited() const;
  // Throws if the command reads more than can be kept.
  void feed();

 private:
  void offer_more();

  // Its type, as stat() gives it, or 0.
  mode_t type_ = 0;
  // All that any run has read.
  std::string taken_;
  bool has_ended_ = false;

  // It has room for one page, so it can be written only once all before has been read.
  Pipe pipe_;
  std::size_t sent_ = 0;
  // Bytes that are in the pipe, and still in our own input too.
  std::size_t offered_ = 0;
  bool awaits_ours_ = false;
};

}  // namespace p11emu::clients
