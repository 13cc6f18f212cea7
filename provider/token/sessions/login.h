#pragma once

#include <atomic>

#include "provider/token/store/sealing.h"

namespace p11emu::token {

// The time from a C_Login to its logout, which all of a process's sessions with a token share.
struct Login {
  Login(CK_USER_TYPE who, MasterKey unwrapped) : user(who), key(std::move(unwrapped)) {}

  const CK_USER_TYPE user;
  const MasterKey key;
  // Set before the private handles are dropped, so that a call under way adds none after that.
  std::atomic<bool> ended = false;
};

// The login of the normal user as a session last saw it, or none. The SO sees no private object.
class Viewer {
 public:
  explicit Viewer(const Login* login)
      : user_(login != nullptr && login->user == CKU_USER ? login : nullptr) {}

  [[nodiscard]] const MasterKey* key() const { return user_ == nullptr ? nullptr : &user_->key; }
  [[nodiscard]] bool sees(bool is_private) const {
    return !is_private || (user_ != nullptr && !user_->ended);
  }

 private:
  const Login* user_;
};

}  // namespace p11emu::token
