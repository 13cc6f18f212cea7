#include "provider/token/store/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "provider/interface/no_cancellation.h"

namespace p11emu::token {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

Status file_failure(int error) {
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
    return CKR_DEVICE_MEMORY;
  }
  return error == EACCES || error == EROFS ? CKR_TOKEN_WRITE_PROTECTED : CKR_DEVICE_ERROR;
}

Result<File> File::open(const std::filesystem::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) {
    return file_failure(errno);
  }
  return File(descriptor);
}

File::~File() {
  if (descriptor_ >= 0) {
    const NoCancellation uncancelled;
    close(descriptor_);
  }
}

Status File::lock(int how) const {
  return TEMP_FAILURE_RETRY(flock(descriptor_, how)) == 0 ? CKR_OK : file_failure(errno);
}

void File::unlock() const { flock(descriptor_, LOCK_UN); }

Result<ChangeCounter> ChangeCounter::map(const std::filesystem::path& path) {
  const File file = P11EMU_TRY(File::open(path, O_RDWR | O_CREAT));
  // Real blocks: a store into a hole on a full disk would raise SIGBUS.
  if (const int error = posix_fallocate(file.descriptor(), 0, sizeof(std::uint64_t))) {
    return file_failure(error);
  }
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) {
    return file_failure(errno);
  }
  void* memory = mmap(nullptr, sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED,
                      file.descriptor(), 0);
  if (memory == MAP_FAILED) {
    return file_failure(errno);
  }
  return ChangeCounter(static_cast<std::atomic<std::uint64_t>*>(memory), status.st_ino);
}

bool ChangeCounter::is_at(const std::filesystem::path& path) const {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_ino == inode_;
}

void ChangeCounter::Unmap::operator()(std::atomic<std::uint64_t>* count) const {
  munmap(count, sizeof *count);
}

}  // namespace p11emu::token
