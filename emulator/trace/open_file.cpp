#include "emulator/trace/open_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "emulator/trace/layout.h"

namespace p11emu {

// Without O_NONBLOCK, opening a pipe would wait for its other end.
OpenFile::OpenFile(const std::filesystem::path& path, int flags)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600)) {
  if (descriptor_ < 0) {
    throw BadTrace(path, "cannot be opened: " + std::generic_category().message(errno));
  }
  if (fstat(descriptor_, &identity_) != 0 || !S_ISREG(identity_.st_mode)) {
    close(descriptor_);
    throw BadTrace(path, "is not a regular file, which a trace must be");
  }
}

OpenFile::~OpenFile() {
  if (is_still_ours()) {
    close(descriptor_);
  }
}

std::uint64_t OpenFile::size() const {
  struct stat now {};
  return fstat(descriptor_, &now) == 0 ? now.st_size : 0;
}

bool OpenFile::is_still_ours() const {
  struct stat now {};
  return fstat(descriptor_, &now) == 0 && now.st_dev == identity_.st_dev &&
         now.st_ino == identity_.st_ino;
}

}  // namespace p11emu
