#include "clients/manage/tokens/life_cycle.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "clients/cli/command.h"
#include "clients/module/module_error.h"
#include "clients/module/session.h"
#include "clients/module/token_folders.h"
#include "common/cryptoki/names.h"
#include "common/files/lease.h"
#include "emulator/config/profile_reader.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

namespace fs = std::filesystem;

using Label = std::array<CK_UTF8CHAR, sizeof(CK_TOKEN_INFO::label)>;

Label checked_label(const Module& module, const std::string& text) {
  Label label{};
  write_padded(label, text);
  if (text.empty() || read_padded(label) != text) {
    throw UsageError(
        fmt::format("--label: expected 1 to {} bytes, with no space at the end", label.size()));
  }
  if (std::ranges::count(module.initialised_tokens(), text, &Token::label) > 0) {
    throw std::runtime_error(
        fmt::format("there is a token \"{}\" already: choose another label, or delete it", text));
  }
  return label;
}

// Checked first, since a refused user PIN would leave half a token.
std::string checked_pin(const Secret& secret, const CK_TOKEN_INFO& info) {
  std::string pin = secret.new_value();
  if (pin.size() < info.ulMinPinLen || pin.size() > info.ulMaxPinLen) {
    throw UsageError(fmt::format("{} must be {} to {} bytes long", secret.name, info.ulMinPinLen,
                                 info.ulMaxPinLen));
  }
  return pin;
}

DeletedToken choose(const Deletion& deletion, const fs::path& root) {
  std::vector<Token> tokens = Module(own_module_path()).initialised_tokens();
  std::erase_if(tokens, [&](const Token& token) {
    return deletion.label.value_or(token.label()) != token.label() ||
           deletion.serial.value_or(serial_of(token)) != serial_of(token);
  });
  if (tokens.size() > 1) {
    throw UsageError(
        fmt::format("{} tokens have that label: choose one with --serial", tokens.size()));
  }
  if (!tokens.empty()) {
    return {tokens.front().label(), serial_of(tokens.front())};
  }
  // The module does not describe a token that it cannot read.
  if (!deletion.label && is_token_folder(root, deletion.serial.value_or(""))) {
    return {"", deletion.serial.value_or("")};
  }
  throw std::runtime_error(
      fmt::format("no token in {} matches: 'p11emu token list' shows them", root.string()));
}

void confirm(const Deletion& deletion, const DeletedToken& token, const fs::path& folder) {
  const std::string& name = token.label.empty() ? token.serial : token.label;
  const auto answer =
      deletion.confirmation
          ? deletion.confirmation
          : ask(fmt::format("This destroys the token in {} and all its keys. To go on, type {}: ",
                            folder.string(), name));
  if (!answer) {
    throw UsageError(
        fmt::format("this destroys all its keys: to go on, add --confirm \"{}\"", name));
  }
  if (answer != name && answer != token.serial) {
    throw std::runtime_error(
        fmt::format("\"{}\" is not \"{}\": nothing was deleted", *answer, name));
  }
}

// A process that has a deleted file open would keep its room. A backup may share it by a link.
void remove_and_free(const fs::path& folder) {
  std::error_code unlisted;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, unlisted)) {
    std::error_code ignored;
    if (!file.is_symlink(ignored) && file.hard_link_count(ignored) == 1) {
      fs::resize_file(file, 0, ignored);
    }
  }
  fs::remove_all(folder);
}

void check_writable(const fs::path& folder) {
  if (faccessat(AT_FDCWD, folder.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
    throw std::system_error(
        errno, std::generic_category(),
        fmt::format("nothing was deleted: {} cannot be written", folder.string()));
  }
}

void remove_folder(const fs::path& folder) {
  const fs::path root = folder.parent_path();
  check_writable(root);
  check_writable(folder);
  // The token goes in one step. A deletion that was killed after that is completed by the next.
  constexpr std::string_view kHidden = ".deleted-";
  const fs::path hidden = root / (std::string(kHidden) + folder.filename().string());
  remove_and_free(hidden);
  std::error_code no_room;
  fs::rename(folder, hidden, no_room);
  remove_and_free(no_room ? folder : hidden);
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    if (std::error_code ignored; entry.path().filename().string().starts_with(kHidden)) {
      fs::remove_all(entry, ignored);
    }
  }
  const int descriptor = open(root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  fsync(descriptor);
  close(descriptor);
  // No program uses a cached key after this.
  Lease::from_now().wait_for_end();
}

}  // namespace

std::string serial_of(const Token& token) { return read_padded(token.info.serialNumber); }

Token make_token(const Module& module, const std::string& label, const Secret& so_pin,
                 const Secret& user_pin) {
  Label padded = checked_label(module, label);
  const std::vector<Token> tokens = module.tokens();
  const auto blank = std::ranges::find_if(
      tokens, [](const Token& token) { return !token.has(CKF_TOKEN_INITIALIZED); });
  if (blank == tokens.end()) {
    throw std::runtime_error("the module has no blank token");
  }
  const std::string so = checked_pin(so_pin, blank->info);
  const std::string user = checked_pin(user_pin, blank->info);

  // No slot list is fetched from here on: it could put another process's new token in this slot.
  Token made{blank->slot};
  P11EMU_CALL(module, C_InitToken, made.slot, c_text(so), so.size(), padded.data());
  const Session session(module, made.slot, CKF_RW_SESSION);
  P11EMU_CALL(session, C_Login, session.handle(), CKU_SO, c_text(so), so.size());
  P11EMU_CALL(session, C_InitPIN, session.handle(), c_text(user), user.size());
  P11EMU_CALL(module, C_GetTokenInfo, made.slot, &made.info);
  return made;
}

DeletedToken delete_token(const Deletion& deletion) {
  if (!deletion.label && !deletion.serial) {
    throw UsageError("name the token with --token or --serial");
  }
  const Settings settings = read_settings();
  if (settings.backend) {
    throw std::runtime_error(fmt::format(
        "only built-in tokens can be deleted, but {} chooses {}: use that module's tools",
        settings.back_end_origin, settings.backend->string()));
  }
  DeletedToken token = choose(deletion, settings.token_dir);
  const fs::path folder = settings.token_dir / token.serial;
  if (fs::is_symlink(folder)) {
    throw std::runtime_error(
        fmt::format("{} is a link: remove it, or delete the token where it lies", folder.string()));
  }
  confirm(deletion, token, folder);
  remove_folder(folder);
  return token;
}

}  // namespace p11emu::clients
