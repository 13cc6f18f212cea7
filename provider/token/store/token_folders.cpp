#include "provider/token/store/token_folders.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "provider/token/crypto/libcrypto.h"

namespace p11emu::token {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSerialDigits = 16;
constexpr std::size_t kSlotDigits = 4;
constexpr CK_SLOT_ID kSlotMask = 0xffff;

bool is_serial(const std::string& name) {
  return name.size() == kSerialDigits &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

Status make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  return mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST ? CKR_OK : file_failure(errno);
}

Result<std::string> choose_serial(const fs::path& root, CK_SLOT_ID slot) {
  std::error_code error;
  for (const std::string& serial : list_serials(root, error)) {
    slot += home_slot(serial) == slot ? 1 : 0;
  }
  std::array<std::uint8_t, (kSerialDigits - kSlotDigits) / 2> random{};
  P11EMU_TRY(error ? file_failure(error.value()) : fill_random(random));
  return fmt::format("{:04x}{:02x}", slot & kSlotMask, fmt::join(random, ""));
}

}  // namespace

std::vector<std::string> list_serials(const fs::path& root, std::error_code& error) {
  std::vector<std::string> serials;
  for (fs::directory_iterator entry(root, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code vanished;
    if (std::string name = entry->path().filename();
        is_serial(name) && entry->is_directory(vanished)) {
      serials.push_back(std::move(name));
    }
  }
  if (error == std::errc::no_such_file_or_directory) {
    error.clear();
  }
  std::ranges::sort(serials);
  return serials;
}

CK_SLOT_ID home_slot(std::string_view serial) {
  CK_SLOT_ID slot = 0;
  std::from_chars(serial.data(), serial.data() + kSlotDigits, slot, 16);
  return slot;
}

Result<std::string> create_token(const fs::path& root, CK_SLOT_ID slot, const Store::Work& fill) {
  P11EMU_TRY(make_private_folder(root));
  const File turn = P11EMU_TRY(File::open(root, O_RDONLY | O_DIRECTORY));
  P11EMU_TRY(turn.lock(LOCK_EX));
  std::string serial = P11EMU_TRY(choose_serial(root, slot));

  // An attempt that failed or was killed leaves this behind.
  const fs::path unfinished = root / ".unfinished";
  std::error_code error;
  fs::remove_all(unfinished, error);
  P11EMU_TRY(make_private_folder(unfinished));
  P11EMU_TRY(Store::create(unfinished, fill));
  fs::rename(unfinished, root / serial, error);
  if (error) {
    return file_failure(error.value());
  }
  fsync(turn.descriptor());
  return serial;
}

}  // namespace p11emu::token
