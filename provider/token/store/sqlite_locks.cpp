// The two kinds of lock exclude each other, so other programs' SQLite still takes turns with ours.
// Ours locks the log's index through one descriptor for each process, and keeps a descriptor of
// the database open for as long as any connection counts on its lock. A forked child would share
// the locks, which is one reason why connections are closed before a fork.
#include "provider/token/store/sqlite_locks.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <cstdarg>

namespace p11emu::token {
namespace {

int fcntl_with_open_file_locks(int descriptor, int command, ...) {
  std::va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_SETLK64 || command == F_GETLK64) {
    // The kernel wants this zero, and SQLite leaves it unset.
    static_cast<flock64*>(argument)->l_pid = 0;
    command = command == F_SETLK64 ? F_OFD_SETLK : F_OFD_GETLK;
  }
  return fcntl64(descriptor, command, argument);
}

bool replace_fcntl() {
  sqlite3_vfs* files = sqlite3_vfs_find(nullptr);
  const auto replacement = reinterpret_cast<sqlite3_syscall_ptr>(fcntl_with_open_file_locks);
  return files != nullptr && files->xSetSystemCall(files, "fcntl", replacement) == SQLITE_OK;
}

}  // namespace

bool use_open_file_locks() {
  static const bool kReplaced = replace_fcntl();
  return kReplaced;
}

}  // namespace p11emu::token
