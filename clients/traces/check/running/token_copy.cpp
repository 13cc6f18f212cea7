#include "clients/traces/check/running/token_copy.h"

#include <fmt/core.h>

#include "clients/module/token_folders.h"
#include "clients/process/descriptor.h"
#include "common/files/lock.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;

void copy_token(const fs::path& from, const fs::path& to) {
  // Takes a writer's turn, so that no change is copied in part.
  const Descriptor turn(open(from.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                        "cannot read the token " + from.string());
  if (take_lock(turn.get(), from / "token.db") == ETIMEDOUT) {
    throw std::runtime_error(fmt::format("the token {} {}", from.string(), kLockIsStuck));
  }
  fs::create_directory(to);
  for (const fs::directory_entry& file : fs::directory_iterator(from)) {
    if (file.is_regular_file()) {
      const fs::path copy = to / file.path().filename();
      fs::copy_file(file, copy);
      fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write);
    }
  }
}

}  // namespace

void copy_tokens(const fs::path& from, const fs::path& to) try {
  fs::create_directory(to);
  if (!exists(from)) {
    return;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    if (is_token_folder(from, entry.path().filename())) {
      copy_token(entry, to / entry.path().filename());
    }
  }
} catch (const fs::filesystem_error& error) {
  throw std::system_error(error.code(), "cannot copy the tokens in " + from.string());
}

TokenTimes token_times(const fs::path& folder) {
  TokenTimes times;
  std::error_code missing;
  for (const fs::path& token : token_folders_in(folder)) {
    times[token] = last_write_time(token / "token.db", missing);
  }
  return times;
}

}  // namespace p11emu::clients
