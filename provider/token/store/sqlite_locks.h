#pragma once

namespace p11emu::token {

// Gives our SQLite locks that belong to its open files, in place of POSIX's, which belong to the
// process and all go when any part of it closes the same file. Another process would then take
// itself for the last user, and delete the log that this one goes on writing to.
//
// Must come before any connection is opened; may be repeated. False if SQLite does not allow it.
[[nodiscard]] bool use_open_file_locks();

}  // namespace p11emu::token
