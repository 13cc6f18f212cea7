#include "clients/module/connection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "clients/module/module_error.h"
#include "clients/process/interruption.h"
#include "clients/process/message.h"
#include "clients/process/shared_with_workers.h"
#include "clients/process/worker.h"
#include "common/text/text.h"
#include "emulator/config/profile_reader.h"
#include "emulator/config/settings.h"

namespace p11emu::clients {
namespace {

constexpr Duration kLongestStart = std::chrono::minutes(2);

TokenObjects token_objects_of(const Target& target) {
  return target.token_objects ? TokenObjects::kTemporary : TokenObjects::kNone;
}

void check_takes_profile(const Module& other, const std::filesystem::path& path,
                         const Target& target) {
  if (target.profile && !other.statistics()) {
    throw UsageError(fmt::format(
        "--profile has no effect on {0}: to put it under the device, drop --module and set "
        "P11EMU_BACKEND={0}",
        path.string()));
  }
}

// Asks a device of its own, without its delays, so that the user's feels nothing of it.
bool emulated_device_needs_token_keys() try {
  const ThrowawayToken throwaway;
  const Environment quick({{"P11EMU_DELAY", "off"}, {"P11EMU_TRACE", std::nullopt}});
  const Module module(own_module_path());
  const Token token = module.initialised_tokens().at(0);
  const Session session(module, token.slot, CKF_RW_SESSION);
  session.log_in(CKU_USER, ThrowawayToken::kPin);
  Keys keys(session, token, Storage::kThrowaway);
  const auto makes = [&](const KeyKind& kind) { return !refusal_of([&] { keys.key_for(kind); }); };
  makes({CKK_AES, 128, KeyUse::kEncrypting, CKM_AES_CBC});
  if (!makes({CKK_EC, 256, KeyUse::kSigning, CKM_ECDSA})) {
    makes({CKK_RSA, 2048, KeyUse::kSigning, CKM_RSA_PKCS});
  }
  return keys.has_made_token_objects();
} catch (const std::exception&) {
  // If the failure matters, the measurement meets it too, and reports it.
  return false;
}

}  // namespace

Connection::Connection(const Target& target, Opening opening)
    : path_(target.module.value_or(own_module_path())),
      pin_was_refused_(shared_with_workers<std::atomic<bool>>()) {
  if (target.profile) {
    load_profile(*target.profile);
    setenv("P11EMU_PROFILE", target.profile->c_str(), /*overwrite=*/1);
  }
  std::error_code missing;
  const bool is_own = equivalent(path_, own_module_path(), missing);
  if (is_own) {
    read_own_settings();
  }
  if (!std::ranges::all_of(target.keys,
                           [this](const KeyUri& key) { return key.allows_module(path_); })) {
    throw UsageError(
        fmt::format("module-name or module-path in --key is not {}: name that module with --module",
                    path_.string()));
  }
  const bool needs_token_keys =
      emulates_over_users_tokens_ && target.keys.empty() && emulated_device_needs_token_keys();
  const auto start = std::chrono::steady_clock::now();
  if (opening == Opening::kLater && !is_own) {
    choose_token_elsewhere(target);
  } else {
    module_.emplace(path_);
    if (!is_own) {
      check_takes_profile(*module_, path_, target);
    }
    open_token(target, needs_token_keys);
  }
  // An empty PIN is an unset variable far more often than a PIN, and would cost an attempt.
  pin_ = find_pin(target).value_or("");
  if (pin_.empty() && token_.has(CKF_LOGIN_REQUIRED)) {
    notes_.emplace_back("No PIN was given, so the session was not logged in.");
  }
  if (session_) {
    log_in();
  }
  time_to_connect_ = std::chrono::steady_clock::now() - start - time_at_prompt_;
}

Connection::~Connection() {
  if (!guard_->has_stored_objects()) {
    return;
  }
  try {
    if (!session_) {
      reopen();
    }
    for (const std::string& label : remove_token_objects()) {
      fmt::print(stderr, "p11emu: the object labelled {} is still on the token: destroy it\n",
                 label);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "p11emu: objects labelled p11emu... may still be on the token: %s\n",
                 error.what());
  }
}

std::vector<std::string> Connection::remove_token_objects() const {
  if (!guard_->has_stored_objects()) {
    return {};
  }
  const Session writing(*module_, token_.slot, CKF_RW_SESSION);
  // A second login would be refused, but a measurement may have ended logged out.
  CK_SESSION_INFO info{};
  P11EMU_CALL(writing, C_GetSessionInfo, writing.handle(), &info);
  if (info.state == CKS_RW_PUBLIC_SESSION) {
    log_in();
  }
  return guard_->remove_all(writing);
}

void Connection::close() {
  session_.reset();
  module_.reset();
}

void Connection::reopen() {
  module_.emplace(path_);
  // A slot's number may change between runs, and the PIN must go to no other token.
  std::vector<Token> tokens = module_->tokens();
  std::erase_if(tokens, [this](const Token& token) {
    return token.label() != token_.label() ||
           !std::ranges::equal(token.info.serialNumber, token_.info.serialNumber);
  });
  if (tokens.empty()) {
    throw std::runtime_error(fmt::format("the token \"{}\" has gone", token_.label()));
  }
  const auto same_slot = std::ranges::find(tokens, token_.slot, &Token::slot);
  token_ = same_slot == tokens.end() ? tokens.front() : *same_slot;
  open_session();
  log_in();
}

Keys Connection::keys(const std::vector<KeyUri>& uris, NamedKey kind) const {
  const Storage storage = throwaway_            ? Storage::kThrowaway
                          : guard_->may_store() ? Storage::kTemporary
                                                : Storage::kSession;
  return {*session_, token_, storage, uris, kind, guard_.get()};
}

void Connection::describe(Report& report) const {
  report.facts.insert(report.facts.begin(), {{{"module", "Module"}, path_.string()},
                                             {{"backend", "Backend"}, backend_},
                                             {{"profile", "Profile"}, profile_},
                                             {{"coalesce_bytes", "Coalescing"}, coalesce_},
                                             {{"token", "Token"}, token_.label()}});
  report.notes.insert(report.notes.begin(), notes_.begin(), notes_.end());
  if (throwaway_) {
    report.notes.push_back(throwaway_note_);
  }
}

void Connection::note_unpriced(Report& report, const std::set<Algorithm>& measured) const {
  std::set<std::string_view> names;
  for (const Algorithm algorithm : unpriced_) {
    if (measured.contains(algorithm)) {
      names.insert(algorithm.name());
    }
  }
  if (!names.empty()) {
    report.notes.push_back(fmt::format(
        "The profile has no price for {}, so the real device would take longer, or refuse.",
        fmt::join(names, ", ")));
  }
}

void Connection::read_own_settings() {
  const Settings settings = read_settings();
  profile_ = settings.profile.name;
  unpriced_ = Algorithm::all();
  std::erase_if(unpriced_, [&](Algorithm algorithm) {
    return !settings.profile.has_device() || !settings.profile[algorithm].is_unpriced();
  });
  is_built_in_token_ = !settings.backend;
  std::error_code missing;
  emulates_over_users_tokens_ =
      is_built_in_token_ && settings.profile.has_device() && exists(settings.token_dir, missing);
  if (settings.backend) {
    backend_ = settings.backend->string();
  }
  if (!settings.coalesce.empty()) {
    coalesce_ = settings.coalesce;
  }
  if (!settings.profile.has_device()) {
    notes_.emplace_back(
        "No device is emulated, so these are the token's own times. Choose one with --profile; "
        "'p11emu profiles' lists them.");
  } else if (!settings.delay) {
    notes_.emplace_back("P11EMU_DELAY is off, so these are the token's own times.");
  }
}

void Connection::choose_token_elsewhere(const Target& target) {
  const auto choose_here = [&](const std::string& /*question*/) {
    const Module module(path_);
    check_takes_profile(module, path_, target);
    return Message().put(choose_token(module, module.initialised_tokens(), target)).bytes();
  };
  const auto reply = Worker([&] { return choose_here; }).ask("", kLongestStart);
  if (!reply) {
    throw std::runtime_error(fmt::format("{} crashed or hung as it started", path_.string()));
  }
  token_ = Message(*reply).take<Token>();
  guard_with(token_objects_of(target));
}

void Connection::open_token(const Target& target, bool needs_token_keys) {
  const std::vector<Token> tokens = module_->initialised_tokens();
  const bool is_named = target.token || target.slot || !target.keys.empty();
  const bool throws_away = needs_token_keys || (tokens.empty() && is_built_in_token_);
  if (is_named || !throws_away) {
    token_ = choose_token(*module_, tokens, target);
  }
  if (throws_away) {
    throwaway_note_ = fmt::format(
        "{}, so a throwaway one was made in a temporary folder.",
        tokens.empty() ? "There was no token" : "The device's keys would change your token");
    spend_budgets_on_interrupt();
    module_.reset();
    throwaway_.emplace();
    module_.emplace(path_);
    token_ = choose_token(*module_, module_->initialised_tokens(), {});
  }
  guard_with(throws_away ? TokenObjects::kUnguarded : token_objects_of(target));
  open_session();
}

void Connection::guard_with(TokenObjects allowed) {
  guard_ = std::make_unique<ObjectGuard>(token_, allowed);
  if (guard_->may_store()) {
    session_flags_ = CKF_RW_SESSION;
    spend_budgets_on_interrupt();
  }
  if (allowed == TokenObjects::kTemporary) {
    expect_token_objects();
  }
}

void Connection::open_session() {
  try {
    session_.emplace(*module_, token_.slot, session_flags_);
  } catch (const ModuleError& error) {
    // As older libraries of CloudHSM refuse a read-only session.
    if (error.result() != CKR_FUNCTION_FAILED || session_flags_ != 0) {
      throw;
    }
    session_flags_ = CKF_RW_SESSION;
    session_.emplace(*module_, token_.slot, session_flags_);
  }
}

std::optional<std::string> Connection::find_pin(const Target& target) {
  if (throwaway_) {
    return std::string(ThrowawayToken::kPin);
  }
  if (target.pin) {
    return target.pin;
  }
  for (const KeyUri& key : target.keys) {
    if (key.pin()) {
      return key.pin();
    }
  }
  if (const char* pin = std::getenv("P11EMU_PIN")) {
    return pin;
  }
  if (isatty(STDIN_FILENO) == 0 || !token_.has(CKF_LOGIN_REQUIRED) ||
      !token_.has(CKF_USER_PIN_INITIALIZED)) {
    return std::nullopt;
  }
  const std::string prompt =
      fmt::format("PIN for \"{}\"{} (Enter for none): ", on_one_line(token_.label()),
                  token_.has(CKF_USER_PIN_FINAL_TRY) ? ", which a wrong one will lock" : "");
  const auto start = std::chrono::steady_clock::now();
  const char* typed = getpass(prompt.c_str());
  time_at_prompt_ = std::chrono::steady_clock::now() - start;
  return typed == nullptr ? "" : typed;
}

void Connection::log_in() const try {
  if (pin_.empty()) {
    return;
  }
  if (*pin_was_refused_) {
    throw std::runtime_error(
        fmt::format("\"{}\" has refused the PIN that it took at first, so that is not tried again",
                    token_.label()));
  }
  session_->log_in(CKU_USER, pin_);
} catch (const ModuleError& error) {
  // On some devices it is the login that takes one of their sessions.
  if (error.result() == CKR_SESSION_COUNT) {
    throw;
  }
  pin_.clear();
  if (error.result() >= CKR_PIN_INCORRECT && error.result() <= CKR_PIN_LOCKED) {
    *pin_was_refused_ = true;
  }
  throw std::runtime_error(
      fmt::format("cannot log in to \"{}\" ({}): check the PIN, as wrong ones may lock the token",
                  token_.label(), error.what()));
}

}  // namespace p11emu::clients
