#include "provider/layers/describing/priced_objects.h"

#include <algorithm>
#include <array>
#include <variant>

#include "common/cryptoki/attributes.h"
#include "provider/layers/describing/new_objects.h"
#include "provider/rules/stored_objects.h"

namespace p11emu {
namespace {

// Whether a call makes a token object, or is about one.
struct TokenObjectTest {
  [[nodiscard]] bool is_stored(CK_OBJECT_HANDLE object) const {
    return is_token_object(back_end, session, object).value_or(false);
  }

  bool operator()(const args::CopyObject& copy) const {
    const std::optional<bool> asked = token_flag_in(copy.changes);
    return asked ? *asked : is_stored(copy.original);
  }
  bool operator()(const args::WrapKey& wrap) const { return is_stored(wrap.key); }
  bool operator()(const args::DestroyObject& call) const { return is_stored(call.object); }
  bool operator()(const args::GetObjectSize& call) const { return is_stored(call.object); }
  bool operator()(const args::GetAttributes& call) const { return is_stored(call.object); }
  bool operator()(const args::SetAttributes& call) const { return is_stored(call.object); }
  template <class Other>
  bool operator()([[maybe_unused]] const Other& arguments) const {
    if constexpr (requires { new_objects_of(arguments); }) {
      const NewObjects made = new_objects_of(arguments);
      return std::ranges::any_of(made.given(),
                                 [](Template given) { return token_flag_in(given) == true; });
    } else {
      return false;
    }
  }

  Layer& back_end;
  CK_SESSION_HANDLE session;
};

std::optional<std::uint32_t> count_objects(Layer& back_end, CK_SESSION_HANDLE session,
                                           CK_BBOOL are_stored) {
  const auto found = rules::find_objects(
      back_end, session, std::array{CK_ATTRIBUTE{CKA_TOKEN, &are_stored, sizeof are_stored}});
  return found ? std::optional(static_cast<std::uint32_t>(found->size())) : std::nullopt;
}

}  // namespace

std::optional<bool> token_flag_in(Template attributes) {
  const CK_ATTRIBUTE* flag = attribute_in(attributes, CKA_TOKEN);
  if (flag == nullptr || value_bytes(*flag).size() != sizeof(CK_BBOOL)) {
    return std::nullopt;
  }
  return value_bytes(*flag).front() != CK_FALSE;
}

std::optional<bool> is_token_object(Layer& back_end, CK_SESSION_HANDLE session,
                                    CK_OBJECT_HANDLE object) {
  CK_BBOOL flag = CK_FALSE;
  std::array attribute = {CK_ATTRIBUTE{CKA_TOKEN, &flag, sizeof flag}};
  const Status status = back_end.handle(
      {Function::C_GetAttributeValue, session, args::GetAttributes{object, attribute}});
  return status.ok() ? std::optional(flag != CK_FALSE) : std::nullopt;
}

bool prices_token_keys(const Profile& profile) {
  return std::ranges::any_of(profile.algorithms, [](const AlgorithmProfile& costs) {
    return costs.token_key.has_value();
  });
}

bool counts_objects(const Profile& profile) {
  const auto listed = profile.calls.find(Function::C_FindObjectsInit);
  return listed != profile.calls.end() && listed->second.counts_objects();
}

bool prices_objects(const Profile& profile) {
  return prices_token_keys(profile) || counts_objects(profile) ||
         std::ranges::any_of(profile.calls, [](const auto& listed) {
           return listed.second.token_object.has_value();
         });
}

void note_priced_objects(const Profile& profile, Layer& back_end, const Invocation& call,
                         Call& record) {
  const TokenObjectTest is_on_token{back_end, call.session};
  if (call.as<args::GenerateKey>() != nullptr || call.as<args::GenerateKeyPair>() != nullptr) {
    record.operation.token_key = std::visit(is_on_token, call.arguments);
  }
  const auto listed = profile.calls.find(call.function);
  if (listed == profile.calls.end()) {
    return;
  }
  const CallCost& cost = listed->second;
  record.token_object = cost.token_object && std::visit(is_on_token, call.arguments);
  // The program's session can search, or else its own call is about to fail.
  if (cost.counts_objects() && call.as<args::FindInit>() != nullptr) {
    const auto in_sessions = count_objects(back_end, call.session, CK_FALSE);
    const auto on_token = count_objects(back_end, call.session, CK_TRUE);
    if (in_sessions && on_token) {
      record.visible_objects = {*in_sessions, *on_token};
    }
  }
}

}  // namespace p11emu
