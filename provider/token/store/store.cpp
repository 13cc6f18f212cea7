#include "provider/token/store/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "common/files/lock.h"
#include "provider/interface/no_cancellation.h"
#include "provider/token/store/format1.h"

namespace p11emu::token {
namespace {

// A file that makes no sense, but has just been written, is given this long to be completed.
constexpr int kRereads = 50;
constexpr std::chrono::milliseconds kRereadInterval{2};

constexpr FileOffset kSlowToConvert = 64 << 10;

bool is_being_written(const struct stat& file) {
  return std::abs(std::time(nullptr) - file.st_ctim.tv_sec) <= 1;
}

std::int64_t nanoseconds_of(const timespec& time) {
  return static_cast<std::int64_t>(time.tv_sec * 1'000'000'000ULL + time.tv_nsec);
}

// Whether the file exists, and this process may not write it.
bool is_unwritable(const std::filesystem::path& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno != ENOENT;
}

}  // namespace

Store::Store(std::filesystem::path folder, std::shared_ptr<Complaints> complaints)
    : folder_(std::move(folder)),
      path_(folder_ / kRecordsName),
      complaints_(std::move(complaints)) {}

bool Store::is_write_protected() const {
  return is_unwritable(folder_) || is_unwritable(path_) || is_unwritable(folder_ / kTriesName);
}

Status Store::probe() {
  const std::lock_guard lock(mutex_);
  return refresh();
}

void Store::renew() {
  const std::lock_guard lock(mutex_);
  if (lease_.load().has_ended()) {
    // After a failure, `changes` has moved, and reading the object again gives the cause.
    std::ignore = refresh();
  }
}

bool Store::is_usable() {
  std::ignore = changes();
  const std::lock_guard lock(mutex_);
  return !gone() && status_.ok();
}

Status Store::refresh() {
  const NoCancellation uncancelled;
  const Lease lease = Lease::from_now();
  status_ = gone() ? Status(CKR_DEVICE_REMOVED) : follow_file();
  if (!status_.ok()) {
    gone_ = status_ == CKR_DEVICE_REMOVED;
    close_files();
    drop_index();
  }
  changes_ = index_.generation();
  lease_ = status_.ok() ? lease : Lease();
  return status_;
}

// A daemon may close descriptors that it does not know, and get their numbers for other files.
void Store::forget_lost_files() {
  const auto is_lost = [](const std::optional<File>& file) { return file && !file->is_open(); };
  if (is_lost(converted_)) {
    drop_index();
  }
  if (is_lost(file_) || is_lost(presence_)) {
    close_files();
  }
}

Status Store::follow_file() {
  forget_lost_files();
  for (int rereads = 0;; ++rereads) {
    struct stat file {};
    if (stat(path_.c_str(), &file) != 0) {
      const int error = errno;
      // A server that has dropped its privileges, or changed its root, goes on with the open file.
      if (!file_ || fstat(file_->descriptor(), &file) != 0 || file.st_nlink == 0 ||
          (error != EACCES && access(folder_.parent_path().c_str(), F_OK) == 0)) {
        return instance_ && error == ENOENT ? Status(CKR_DEVICE_REMOVED)
                                            : complaints_->cannot_be("read", path_, error);
      }
    }
    struct stat log {};
    struct stat counter {};
    if (converted_ || !file_) {
      stat((folder_ / kFormat1CounterName).c_str(), &counter);
      stat((folder_ / kFormat1LogName).c_str(), &log);
    }
    const Fingerprint now{
        {file.st_dev, file.st_ino},
        {file.st_size, nanoseconds_of(file.st_mtim), nanoseconds_of(file.st_ctim), log.st_size,
         nanoseconds_of(log.st_mtim), nanoseconds_of(counter.st_ctim)}};
    if (P11EMU_TRY(read_file(now))) {
      break;
    }
    if (rereads == kRereads || !is_being_written(file)) {
      return unreadable();
    }
    std::this_thread::sleep_for(kRereadInterval);
  }
  const Stamp instance = index_.summary().header.instance;
  instance_ = instance_.value_or(instance);
  return require(instance_ == instance, CKR_DEVICE_REMOVED);
}

// Gives whether it made sense.
Result<bool> Store::read_file(const Fingerprint& now) {
  const Fingerprint before = std::exchange(seen_, now);
  if (now.identity != before.identity) {
    close_files();
  }
  if (!file_) {
    presence_.reset();
    presence_.emplace(P11EMU_TRY(File::open(folder_, O_RDONLY | O_DIRECTORY, *complaints_)));
    if (!show_sign(presence_->descriptor(), Sign::kCaching)) {
      return complaints_->cannot_be("locked", folder_, errno);
    }
    file_.emplace(P11EMU_TRY(File::open(path_, O_RDONLY, *complaints_)));
  }
  // Neither of these would show in the header.
  if (now != before && (converted_ || index_.summary().has_gaps)) {
    drop_index();
  }
  const bool readable = P11EMU_TRY(index_.catch_up(source())) || P11EMU_TRY(convert_file());
  if (!readable || index_.find(kTokenRecord) == nullptr) {
    index_.clear();
    return false;
  }
  return true;
}

Result<bool> Store::convert_file() {
  converted_.reset();
  if (!is_format1(P11EMU_TRY(file_->read(0, Header::kSize)))) {
    return false;
  }
  File target = P11EMU_TRY(File::in_memory(path_, *complaints_));
  const Conversion conversion = P11EMU_TRY(convert_format1(folder_, target, *complaints_));
  if (conversion == Conversion::kNothing) {
    return false;
  }
  partly_converted_ = conversion == Conversion::kSomeObjects;
  return index_.catch_up(converted_.emplace(std::move(target)));
}

Status Store::unreadable() {
  const SecretBytes start = P11EMU_TRY(file_->read(0, Header::kSize));
  const std::uint64_t format = Header::format_of(start).value_or(0);
  return complaints_->add(CKR_DEVICE_ERROR, path_,
                          format > Header::kFormat
                              ? fmt::format("of format {} needs a newer p11emu", format)
                              : "is damaged");
}

Result<Store::State> Store::state() {
  const NoCancellation uncancelled;
  const std::lock_guard lock(mutex_);
  P11EMU_TRY(refresh());
  return State{index_.summary(), converted_.has_value(), P11EMU_TRY(index_.unwiped(source()))};
}

Result<std::vector<Listing>> Store::select(std::span<const TagCondition> conditions) {
  const std::lock_guard lock(mutex_);
  P11EMU_TRY(refresh());
  std::vector<Listing> found;
  for (const Head* head : index_.select(conditions)) {
    found.push_back({head->number, head->protection});
  }
  return found;
}

Result<Record> Store::read(RecordNumber number) {
  const NoCancellation uncancelled;
  const std::lock_guard lock(mutex_);
  if (lease_.load().has_ended()) {
    P11EMU_TRY(refresh());
  }
  // Bytes that are not what the index says may just have been wiped or restored.
  for (std::optional<Head> doubted;;) {
    const Head* head = index_.find(number);
    P11EMU_TRY(require(head != nullptr, CKR_OBJECT_HANDLE_INVALID));
    SecretBytes bytes = P11EMU_TRY(source().read(head->at, head->record_size()));
    if (head->is_intact(bytes) ||
        (doubted && doubted->stamp == head->stamp && doubted->at == head->at)) {
      bytes.resize(head->record_size());
      bytes.erase(bytes.begin(), bytes.begin() + Head::kSize);
      return Record{number, head->stamp, head->protection, head->tags, std::move(bytes)};
    }
    doubted = *head;
    P11EMU_TRY(refresh());
  }
}

bool Store::may_hold(RecordNumber number) {
  const std::lock_guard lock(mutex_);
  return !status_.ok() || index_.find(number) != nullptr;
}

Status Store::check_whole() {
  const std::lock_guard lock(mutex_);
  return index_.summary().has_gaps || (converted_ && partly_converted_)
             ? complaints_->add(CKR_DEVICE_ERROR, path_, "is damaged in part")
             : Status();
}

bool Store::has_other_readers() {
  const std::lock_guard lock(mutex_);
  return !presence_ || others_show_sign(presence_->descriptor(), Sign::kCaching);
}

void Store::abandon() {
  gone_ = true;
  std::ignore = probe();
}

void Store::disconnect() noexcept {
  const std::lock_guard lock(mutex_);
  if (faccessat(AT_FDCWD, path_.c_str(), R_OK, AT_EACCESS) == 0) {
    close_files();
    if (converted_ && index_.summary().end < kSlowToConvert) {
      drop_index();
    }
  }
}

void Store::forget() {
  const std::lock_guard lock(mutex_);
  drop_index();
}

void Store::drop_index() {
  lease_ = Lease();
  converted_.reset();
  index_.clear();
}

void Store::close_files() {
  lease_ = Lease();
  file_.reset();
  presence_.reset();
}

}  // namespace p11emu::token
