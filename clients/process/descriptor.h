#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace p11emu::clients {

// Owns a file descriptor. An empty one is -1, which poll() passes over.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes the result of a system call, and throws with `failure` if that failed.
  Descriptor(int number, const std::string& failure) : number_(number) {
    if (number < 0) {
      throw std::system_error(errno, std::generic_category(), failure);
    }
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{-1, -1};
    reader = Descriptor(pipe2(ends.data(), O_CLOEXEC) == 0 ? ends[0] : -1, "cannot make a pipe");
    writer = Descriptor(ends[1], "");
  }

  Descriptor reader;
  Descriptor writer;
};

}  // namespace p11emu::clients
