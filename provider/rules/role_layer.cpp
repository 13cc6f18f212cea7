#include "provider/rules/role_layer.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "common/cryptoki/bytes.h"
#include "common/cryptoki/names.h"
#include "provider/interface/no_cancellation.h"
#include "provider/rules/draft.h"

namespace p11emu::rules {

class RoleLayer::Visit {
 public:
  Visit(RoleLayer& layer, const Invocation& call, CK_SESSION_HANDLE session,
        const CK_SESSION_INFO& info)
      : layer_(layer),
        call_(call),
        session_(session),
        info_(info),
        slot_(layer.slots_[info.slotID]) {
    // The token logs out when its last session closes.
    if (is_public()) {
      slot_ = {.has_given_up = slot_.has_given_up};
    }
  }

  Status run() {
    if (const auto* login = call_.as<args::Login>()) {
      return log_in(*login);
    }
    if (call_.as<args::OpenSession>() != nullptr) {
      map_if_public();
      return CKR_OK;
    }
    if (call_.as<args::Logout>() != nullptr) {
      return log_out();
    }
    if (const auto* wanted = call_.as<args::GetSessionInfo>()) {
      P11EMU_TRY(layer_.below().handle(call_));
      wanted->info.state = slot_.is_mapped ? shown_state() : wanted->info.state;
      return CKR_OK;
    }
    return slot_.shown == CKU_SO ? as_real_officer() : layer_.below().handle(call_);
  }

 private:
  [[nodiscard]] bool is_public() const {
    return info_.state == CKS_RO_PUBLIC_SESSION || info_.state == CKS_RW_PUBLIC_SESSION;
  }

  [[nodiscard]] CK_STATE shown_state() const {
    const bool is_user = slot_.shown == CKU_USER;
    if ((info_.flags & CKF_RW_SESSION) == 0) {
      return is_user ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
    }
    return is_user       ? CKS_RW_USER_FUNCTIONS
           : slot_.shown ? CKS_RW_SO_FUNCTIONS
                         : CKS_RW_PUBLIC_SESSION;
  }

  Status own_login(CK_USER_TYPE user, ByteView pin) {
    return layer_.below().handle({Function::C_Login, session_, args::Login{user, pin}});
  }

  void own_logout() {
    static_cast<void>(layer_.below().handle({Function::C_Logout, session_, args::Logout{}}));
    slot_.is_mapped = false;
  }

  // For a call that the token is not asked, which still takes the device's time.
  Status answer(Status result) { return layer_.below().handle(call_.with(args::Abort{0, result})); }

  void complain(const std::string& problem) {
    if (!std::exchange(layer_.has_complained_, true)) {
      const NoCancellation uncancelled;
      std::fprintf(stderr, "p11emu: %s, but the token keeps its keys under the user's PIN: %s\n",
                   layer_.device_.is_needed ? "this device's security officer makes keys"
                                            : "this device needs no login",
                   problem.c_str());
    }
  }

  // Whether it is worth logging in with P11EMU_PIN.
  bool can_map() {
    CK_TOKEN_INFO token{};
    const Status found = layer_.below().handle(
        {Function::C_GetTokenInfo, CK_INVALID_HANDLE, args::GetTokenInfo{info_.slotID, token}});
    if (slot_.has_given_up || !found.ok() || (token.flags & CKF_USER_PIN_INITIALIZED) == 0) {
      return false;
    }
    if (!layer_.user_pin_) {
      complain("set P11EMU_PIN to it");
      return false;
    }
    if ((token.flags & CKF_USER_PIN_FINAL_TRY) != 0) {
      complain("its last try is not spent on P11EMU_PIN, so log in as the user once");
      return false;
    }
    return true;
  }

  bool map() {
    const Status status = own_login(CKU_USER, bytes_of_text(*layer_.user_pin_));
    slot_.is_mapped = status.ok();
    slot_.has_given_up = !status.ok();
    if (!status.ok()) {
      complain("P11EMU_PIN gave " + return_value_name(status.code()));
    }
    return status.ok();
  }

  void map_if_public() {
    if (!layer_.device_.is_needed && is_public() && can_map()) {
      map();
    }
  }

  Status log_in(const args::Login& login) {
    const LoginProfile& device = layer_.device_;
    if (login.user != CKU_USER && login.user != CKU_SO) {
      return layer_.below().handle(
          slot_.is_mapped && !device.is_needed
              ? call_.with(args::Login{login.user, bytes_of_text(*layer_.user_pin_)})
              : call_);
    }
    if (slot_.shown) {
      return answer(slot_.shown == login.user ? CKR_USER_ALREADY_LOGGED_IN
                                              : CKR_USER_ANOTHER_ALREADY_LOGGED_IN);
    }
    if (slot_.is_mapped && login.user == CKU_SO && !device.so_makes_keys) {
      own_logout();
      const Status status = layer_.below().handle(call_);
      if (!status.ok()) {
        map();
      }
      return status;
    }
    if (slot_.is_mapped) {
      P11EMU_TRY(answer(CKR_OK));
    } else {
      P11EMU_TRY(layer_.below().handle(call_));
      if (login.user != CKU_SO || !device.so_makes_keys || !can_map()) {
        return CKR_OK;
      }
      own_logout();
      if (!map()) {
        return own_login(CKU_SO, login.pin);
      }
    }
    slot_.shown = login.user;
    if (login.user == CKU_SO) {
      slot_.so_pin.assign(login.pin.begin(), login.pin.end());
    }
    return CKR_OK;
  }

  Status log_out() {
    const bool stays_in = !layer_.device_.is_needed;
    if (slot_.is_mapped && stays_in) {
      slot_.so_pin = SecretBytes();
      return answer(
          require(std::exchange(slot_.shown, std::nullopt).has_value(), CKR_USER_NOT_LOGGED_IN));
    }
    P11EMU_TRY(layer_.below().handle(call_));
    slot_ = {.has_given_up = slot_.has_given_up};
    if (stays_in && can_map()) {
      map();
    }
    return CKR_OK;
  }

  // C_InitPIN and C_SetPIN. The program is then the real officer, unless the PINs are as they were.
  Status as_real_officer() {
    own_logout();
    Status status = own_login(CKU_SO, slot_.so_pin);
    if (status.ok()) {
      status = layer_.below().handle(call_);
      const auto* user = call_.as<args::InitPin>();
      if (status.ok() && user != nullptr &&
          !std::ranges::equal(user->pin, bytes_of_text(*layer_.user_pin_))) {
        slot_ = {.has_given_up = true};
        return status;
      }
      if (const auto* own = call_.as<args::SetPin>(); own != nullptr && status.ok()) {
        slot_.so_pin.assign(own->new_pin.begin(), own->new_pin.end());
      }
      own_logout();
    }
    map();
    return status;
  }

  RoleLayer& layer_;
  const Invocation& call_;
  CK_SESSION_HANDLE session_;
  CK_SESSION_INFO info_;
  Slot& slot_;
};

// Many programs log in only if the token says that they must.
Status RoleLayer::describe_token(const Invocation& call, const args::GetTokenInfo& wanted) {
  P11EMU_TRY(below().handle(call));
  const std::lock_guard lock(mutex_);
  const auto slot = slots_.find(wanted.slot);
  const bool is_known = slot != slots_.end();
  const bool spares_last_try = (wanted.info.flags & CKF_USER_PIN_FINAL_TRY) != 0;
  if (user_pin_ && !spares_last_try && !(is_known && slot->second.has_given_up)) {
    wanted.info.flags &= ~CKF_LOGIN_REQUIRED;
  }
  return CKR_OK;
}

Status RoleLayer::handle(const Invocation& call) {
  if (const auto* wanted = call.as<args::GetTokenInfo>(); wanted != nullptr && !device_.is_needed) {
    return describe_token(call, *wanted);
  }
  const auto* opening = call.as<args::OpenSession>();
  if (opening == nullptr && call.as<args::Login>() == nullptr &&
      call.as<args::Logout>() == nullptr && call.as<args::GetSessionInfo>() == nullptr &&
      call.as<args::InitPin>() == nullptr && call.as<args::SetPin>() == nullptr) [[likely]] {
    return below().handle(call);
  }
  const std::lock_guard lock(mutex_);
  if (opening != nullptr) {
    P11EMU_TRY(below().handle(call));
  }
  const CK_SESSION_HANDLE session = opening != nullptr ? opening->session : call.session;
  CK_SESSION_INFO info{};
  if (!below().handle({Function::C_GetSessionInfo, session, args::GetSessionInfo{info}}).ok()) {
    return opening != nullptr ? CKR_OK : below().handle(call);
  }
  return Visit(*this, call, session, info).run();
}

}  // namespace p11emu::rules
