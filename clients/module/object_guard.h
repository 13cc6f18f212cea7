// Every object that a measurement makes goes through here, since the device may be in production.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/module/keys/templates.h"
#include "clients/module/module.h"
#include "clients/module/session.h"

namespace p11emu::clients {

enum class TokenObjects : std::uint8_t {
  kNone,
  // A few at a time, which are removed again.
  kTemporary,
  // The token is made to be measured on, so templates pass as they are and objects may stay.
  kUnguarded,
};

// Whether no object has this CKA_ID, or one that a device may take it for.
bool is_free_id(const Session& session, const Bytes& id);

// Threads may share one. So may processes that are forked after it is made: remove_all() in the
// parent finds what a child has left, even one that died in the middle of a call.
class ObjectGuard {
 public:
  // The most keys, pairs or other objects that are on the token at once.
  static constexpr std::size_t kMostStored = 24;

  struct Outcome {
    // Empty if the guard did not let the call be made. Otherwise the module's own result.
    std::optional<CK_RV> result;
    // Whether the device put the objects on the token.
    bool is_stored = false;
    // It did so without leave. They have been destroyed, and nothing more will be made.
    bool was_taken_back = false;
  };

  ObjectGuard(const Token& token, TokenObjects allowed);

  [[nodiscard]] TokenObjects allowed() const { return allowed_; }
  [[nodiscard]] bool may_store() const { return allowed_ != TokenObjects::kNone; }
  // Why nothing more is made, as the end of a sentence; empty while objects can be.
  [[nodiscard]] std::string why_stopped() const;

  // `call` makes objects from `templates` as they are by then, and puts their handles in `made`.
  // Before it, each template's CKA_LABEL becomes one that no other object has, no shorter than it
  // was. The call is not made if a template asks for a token object that is not allowed, is one
  // too many or could not be destroyed, or if its CKA_ID is or may stand for one in use. Nor
  // is a public key made by itself before it is known that it will go again: some devices destroy
  // one only with its private key.
  Outcome make(const Session& session, std::span<Attributes* const> templates,
               std::span<const CK_OBJECT_HANDLE> made, const std::function<CK_RV()>& call);
  // What one make() has made, the public half first. Returns the first failure.
  CK_RV destroy(const Session& session, std::span<const CK_OBJECT_HANDLE> made);
  // For a caller that has destroyed them itself, to time that.
  void forget(const Session& session, std::span<const CK_OBJECT_HANDLE> made);

  [[nodiscard]] bool has_stored_objects() const;
  // Needs a session that can write, logged in as when they were made. Returns the labels of those
  // that are still there.
  std::vector<std::string> remove_all(const Session& session);

 private:
  struct Entry;
  struct Journal;

  [[nodiscard]] bool permits(const Session& session, const Attributes& attributes) const;
  Entry* begin_entry(std::span<Attributes* const> templates);
  static bool remove(const Session& session, Entry& entry);

  TokenObjects allowed_;
  std::shared_ptr<Journal> journal_;
};

}  // namespace p11emu::clients
