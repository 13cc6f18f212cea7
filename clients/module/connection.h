// From the command line to a session on a token, logged in if a PIN is to be had.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clients/cli/command.h"
#include "clients/module/keys/keys.h"
#include "clients/module/module.h"
#include "clients/module/object_guard.h"
#include "clients/module/session.h"
#include "clients/module/target.h"
#include "clients/module/throwaway_token.h"
#include "common/cryptoki/algorithm.h"

namespace p11emu::clients {

// With kLater, another's module is not even loaded into this process, and the connection stays
// closed until reopen(). Some modules leave threads behind, and then hang in a forked process.
enum class Opening : std::uint8_t { kNow, kLater };

class Connection {
 public:
  explicit Connection(const Target& target, Opening opening = Opening::kNow);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  // Removes the temporary token objects, and names on standard error any that stay.
  ~Connection();

  [[nodiscard]] const Module& module() const { return *module_; }
  [[nodiscard]] const Token& token() const { return token_; }
  [[nodiscard]] const Session& session() const { return *session_; }
  // For all that makes objects.
  [[nodiscard]] ObjectGuard& guard() const { return *guard_; }
  // Those that the guard knows of, also from other processes. Returns the labels of any that stay.
  [[nodiscard]] std::vector<std::string> remove_token_objects() const;
  // For further sessions. They are read-only where they can be, so that they cannot change a token.
  [[nodiscard]] CK_FLAGS session_flags() const { return session_flags_; }
  // Keys to measure with. They are token objects only where the guard allows those.
  [[nodiscard]] Keys keys(const std::vector<KeyUri>& uris, NamedKey kind) const;
  // How long the user took to type the PIN.
  [[nodiscard]] Duration time_at_prompt() const { return time_at_prompt_; }
  // How long it took, besides that, to load the module and log in.
  [[nodiscard]] Duration time_to_connect() const { return time_to_connect_; }

  [[nodiscard]] bool has_pin() const { return !pin_.empty(); }
  // With the PIN, if there is one. The constructor and reopen() do it.
  void log_in() const;

  // Finalises the module, as few can be forked otherwise. Only describe() works until reopen().
  void close();
  // Initialises the module again, opens a session on the same token and logs in as before.
  void reopen();

  // Adds the module, token and profile as facts, and a note on anything unusual.
  void describe(Report& report) const;
  // Names those of the measured algorithms for which an emulated device's profile has no price.
  void note_unpriced(Report& report, const std::set<Algorithm>& measured) const;

 private:
  void read_own_settings();

  void choose_token_elsewhere(const Target& target);
  void guard_with(TokenObjects allowed);
  void open_token(const Target& target, bool needs_token_keys);
  void open_session();
  std::optional<std::string> find_pin(const Target& target);

  std::filesystem::path path_;
  // These four are known for p11emu's own module only, and no measurement uses them.
  Cell profile_;
  Cell backend_;
  Cell coalesce_;
  std::vector<Algorithm> unpriced_;
  bool is_built_in_token_ = false;
  // A device is emulated over the built-in token, of which the user may have made some.
  bool emulates_over_users_tokens_ = false;
  CK_FLAGS session_flags_ = 0;
  // These bear on the results, so they are a report's first notes. The throwaway token's is its
  // last.
  std::vector<std::string> notes_;
  std::string throwaway_note_;
  Duration time_at_prompt_{};
  Duration time_to_connect_{};
  // Empty for no login. One that has failed is forgotten, so that it is never tried twice.
  mutable std::string pin_;
  // By any worker, as when it was changed meanwhile or is good for one login.
  std::shared_ptr<std::atomic<bool>> pin_was_refused_;

  // In the order in which they must be set up.
  std::optional<ThrowawayToken> throwaway_;
  std::optional<Module> module_;
  Token token_{};
  std::optional<Session> session_;
  std::unique_ptr<ObjectGuard> guard_;
};

}  // namespace p11emu::clients
