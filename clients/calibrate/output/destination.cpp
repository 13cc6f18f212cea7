#include "clients/calibrate/output/destination.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <system_error>

namespace p11emu::clients {

namespace fs = std::filesystem;

Destination::Destination(const fs::path& path) : named_(path) {
  if (path == "-") {
    throw std::runtime_error(
        "cannot write \"-\": the report takes standard output, so name a file");
  }
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error || path.empty()) {
    fail(error ? error.value() : ENOENT);
  }
  if (is_directory(path_) || !path_.has_filename()) {
    fail(EISDIR);
  }
  if (exists(path_) && !is_regular_file(path_)) {
    throw std::runtime_error(
        fmt::format("cannot write \"{}\": expected a regular file", path.string()));
  }
  if (exists(path_) && access(path_.c_str(), W_OK) != 0) {
    fail(errno);
  }
  write_beside("\n", /*replace=*/false);
}

void Destination::write(std::string_view text) const { write_beside(text, /*replace=*/true); }

void Destination::write_beside(std::string_view text, bool replace) const {
  const fs::path draft = path_.parent_path() / fmt::format(".p11emu-{}.tmp", getpid());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(draft.c_str(), "wx"),
                                                             std::fclose);
  if (!file) {
    fail(errno);
  }
  if (std::error_code ignored; exists(path_)) {
    permissions(draft, status(path_).permissions(), ignored);
  }
  const bool written =
      std::fwrite(text.data(), 1, text.size(), &*file) == text.size() && std::fflush(&*file) == 0 &&
      (!replace || (fsync(fileno(&*file)) == 0 && std::rename(draft.c_str(), path_.c_str()) == 0));
  const int error = errno;
  std::remove(draft.c_str());
  if (!written) {
    fail(error);
  }
}

void Destination::fail(int error) const {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot write \"{}\"", named_.string()));
}

}  // namespace p11emu::clients
