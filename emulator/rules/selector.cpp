#include "emulator/rules/selector.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <vector>

#include "common/cryptoki/attributes.h"
#include "emulator/rules/object_facts.h"

namespace p11emu::rules {
namespace {

constexpr auto kOfCalls = std::to_array<SelectorSpelling>({
    {"mechanism", Topic::kMechanism, Domain::kConstant, "CKM"},
    {"lacks", Topic::kLacks, Domain::kWord,
     "nothing mechanism use bits curve multipart parameter-set"},
    {"parameter_bytes", Topic::kParameterBytes, Domain::kSize},
    {"bytes", Topic::kBytes, Domain::kSize},
    {"total_bytes", Topic::kTotalBytes, Domain::kSize},
    {"updated", Topic::kUpdated, Domain::kFlag},
    {"session", Topic::kSession, Domain::kWord, "read-only read-write"},
    {"login", Topic::kLogin, Domain::kWord, "none user so"},
    {"active", Topic::kActive, Domain::kWord, "nothing operation search"},
    {"running", Topic::kRunning, Domain::kWord, "encrypt decrypt digest sign verify"},
    {"user", Topic::kUser, Domain::kConstant, "CKU"},
    {"pin", Topic::kPin, Domain::kBytes},
    {"blocks", Topic::kBlocks, Domain::kFlag},
    {"objects", Topic::kObjects, Domain::kNumber},
    {"storage", Topic::kStorage, Domain::kSize},
    {"session_objects", Topic::kSessionObjects, Domain::kNumber},
    {"sessions", Topic::kSessions, Domain::kNumber},
    {"own_sessions", Topic::kOwnSessions, Domain::kNumber},
    {"logins", Topic::kLogins, Domain::kNumber},
    {"in_flight", Topic::kInFlight, Domain::kNumber},
    {"per_second", Topic::kPerSecond, Domain::kNumber},
});

// A template has the first six, a wrapped key the middle four, and a key in use the last seven.
constexpr auto kOfObjects = std::to_array<SelectorSpelling>({
    {"attribute", Topic::kAttributeType, Domain::kConstant, "CKA"},
    {"repeated", Topic::kRepeated, Domain::kFlag},
    {"class", Topic::kClass, Domain::kConstant, "CKO"},
    {"key_type", Topic::kKeyType, Domain::kConstant, "CKK"},
    {"bits", Topic::kBits, Domain::kNumber},
    {"curve", Topic::kCurve, Domain::kCurve},
    {"allows_mechanism", Topic::kAllowsMechanism, Domain::kFlag},
    {"hash", Topic::kHash, Domain::kHash},
    {"hash_bytes", Topic::kHashBytes, Domain::kSize},
});

constexpr auto kOfParameters = std::to_array<SelectorSpelling>({
    {"hash", Topic::kHash, Domain::kHash},
    {"hash_bytes", Topic::kHashBytes, Domain::kSize},
    {"mgf", Topic::kMgf, Domain::kHash},
    {"salt_bytes", Topic::kSaltBytes, Domain::kSize},
    {"label", Topic::kLabel, Domain::kBytes},
    {"kdf", Topic::kKdf, Domain::kConstant, "CKD"},
    {"shared_data", Topic::kSharedData, Domain::kBytes},
    {"public_data", Topic::kPublicData, Domain::kBytes},
    {"iv", Topic::kIv, Domain::kBytes},
    {"iv_bits", Topic::kIvBits, Domain::kNumber},
    {"aad", Topic::kAad, Domain::kBytes},
    {"tag_bits", Topic::kTagBits, Domain::kNumber},
});

SelectorSpelling spelling_of_attribute(CK_ATTRIBUTE_TYPE type) {
  const auto as = [](Domain domain, std::string_view prefix = {}) {
    return SelectorSpelling{{}, Topic::kAttributeValue, domain, prefix};
  };
  switch (type) {
    case CKA_CLASS:
      return as(Domain::kConstant, "CKO");
    case CKA_KEY_TYPE:
      return as(Domain::kConstant, "CKK");
    case CKA_CERTIFICATE_TYPE:
      return as(Domain::kConstant, "CKC");
    case CKA_KEY_GEN_MECHANISM:
      return as(Domain::kConstant, "CKM");
    default:
      const AttributeForm form = attribute_form(type);
      return as(type >= CKA_VENDOR_DEFINED       ? Domain::kAny
                : form == AttributeForm::kFlag   ? Domain::kFlag
                : form == AttributeForm::kNumber ? Domain::kNumber
                                                 : Domain::kBytes);
  }
}

// The functions from `first` to `last`, in the standard's order, and what they need.
struct UseOfFunctions {
  Function first;
  Function last;
  CK_FLAGS use;
};

constexpr auto kUsesOfFunctions = [] {
  using enum Function;
  return std::to_array<UseOfFunctions>({
      {C_EncryptInit, C_EncryptFinal, CKF_ENCRYPT},
      {C_DecryptInit, C_DecryptFinal, CKF_DECRYPT},
      {C_DigestInit, C_DigestFinal, CKF_DIGEST},
      {C_SignInit, C_SignFinal, CKF_SIGN},
      {C_SignRecoverInit, C_SignRecover, CKF_SIGN_RECOVER},
      {C_VerifyInit, C_VerifyFinal, CKF_VERIFY},
      {C_VerifyRecoverInit, C_VerifyRecover, CKF_VERIFY_RECOVER},
      {C_MessageEncryptInit, C_MessageEncryptFinal, CKF_MESSAGE_ENCRYPT},
      {C_MessageDecryptInit, C_MessageDecryptFinal, CKF_MESSAGE_DECRYPT},
      {C_MessageSignInit, C_MessageSignFinal, CKF_MESSAGE_SIGN},
      {C_MessageVerifyInit, C_MessageVerifyFinal, CKF_MESSAGE_VERIFY},
      {C_GenerateKey, C_GenerateKey, CKF_GENERATE},
      {C_GenerateKeyPair, C_GenerateKeyPair, CKF_GENERATE_KEY_PAIR},
      {C_WrapKey, C_WrapKey, CKF_WRAP},
      {C_UnwrapKey, C_UnwrapKey, CKF_UNWRAP},
      {C_DeriveKey, C_DeriveKey, CKF_DERIVE},
      {C_EncapsulateKey, C_EncapsulateKey, CKF_ENCAPSULATE},
      {C_DecapsulateKey, C_DecapsulateKey, CKF_DECAPSULATE},
      {C_VerifySignatureInit, C_VerifySignatureFinal, CKF_VERIFY},
      {C_WrapKeyAuthenticated, C_WrapKeyAuthenticated, CKF_WRAP},
      {C_UnwrapKeyAuthenticated, C_UnwrapKeyAuthenticated, CKF_UNWRAP},
  });
}();

struct CallGroups {
  CallGroups() {
    using enum Function;
    for (const UseOfFunctions& row : kUsesOfFunctions) {
      named.insert(row.first);
      for (std::size_t number = number_of(row.first) + 1; number <= number_of(row.last); ++number) {
        steps.insert(static_cast<Function>(number));
      }
    }
    steps = steps | set_of({C_DigestEncryptUpdate, C_DecryptDigestUpdate, C_SignEncryptUpdate,
                            C_DecryptVerifyUpdate});
    generate = set_of({C_GenerateKey, C_GenerateKeyPair});
    for (const Function function : all_functions()) {
      if (makes_objects(function)) {
        make.insert(function);
      }
    }
    change = set_of({C_CopyObject, C_SetAttributeValue});
    random = set_of({C_GenerateRandom, C_SeedRandom});
    login = set_of({C_Login, C_LoginUser});
    keyless =
        generate | set_of({C_DigestInit, C_Digest, C_DigestUpdate, C_DigestKey, C_DigestFinal});
    sessionless = set_of({C_GetInfo, C_GetSlotList, C_GetSlotInfo, C_GetTokenInfo,
                          C_GetMechanismList, C_GetMechanismInfo, C_InitToken, C_OpenSession,
                          C_CloseAllSessions, C_WaitForSlotEvent});
  }

  // Those that name a mechanism.
  FunctionSet named;
  FunctionSet steps;
  FunctionSet generate;
  FunctionSet make;
  FunctionSet change;
  FunctionSet random;
  FunctionSet login;
  FunctionSet keyless;
  FunctionSet sessionless;
};

const CallGroups& call_groups() {
  static const CallGroups groups;
  return groups;
}

FunctionSet calls_with_topic(Topic topic) {
  using enum Function;
  const CallGroups& calls = call_groups();
  switch (topic) {
    case Topic::kMechanism:
    case Topic::kLacks:
      return calls.named | calls.steps;
    case Topic::kParameterBytes:
      return calls.named;
    case Topic::kBytes:
      return calls.steps | calls.random |
             set_of({C_UnwrapKey, C_UnwrapKeyAuthenticated, C_DecapsulateKey});
    case Topic::kTotalBytes:
    case Topic::kUpdated:
      return calls.steps;
    case Topic::kSession:
      return ~calls.sessionless | set_of({C_OpenSession});
    case Topic::kLogin:
      return ~calls.sessionless;
    case Topic::kActive:
    case Topic::kRunning:
      return calls.named | calls.make | calls.change | set_of({C_FindObjectsInit, C_DestroyObject});
    case Topic::kUser:
    case Topic::kPin:
    case Topic::kLogins:
      return calls.login;
    case Topic::kBlocks:
      return set_of({C_WaitForSlotEvent});
    case Topic::kSessions:
    case Topic::kOwnSessions:
      return set_of({C_OpenSession});
    case Topic::kInFlight:
    case Topic::kPerSecond:
      return calls.steps | calls.random | calls.generate |
             set_of({C_WrapKey, C_UnwrapKey, C_DeriveKey, C_WrapKeyAuthenticated,
                     C_UnwrapKeyAuthenticated, C_EncapsulateKey, C_DecapsulateKey});
    default:
      return calls.make | set_of({C_CopyObject});
  }
}

}  // namespace

std::span<const SelectorSpelling> spellings_of(Subject subject) {
  const std::span<const SelectorSpelling> of_objects = kOfObjects;
  switch (subject) {
    case Subject::kCall:
      return kOfCalls;
    case Subject::kMade:
      return of_objects.first(6);
    case Subject::kOther:
      return {};
    case Subject::kKey:
      return of_objects.subspan(2);
    case Subject::kWrapped:
      return of_objects.subspan(2, 4);
    default:
      return kOfParameters;
  }
}

SelectorSpelling spelling_of(const Selector& selector) {
  if (selector.topic == Topic::kAttributeValue) {
    return spelling_of_attribute(selector.attribute);
  }
  return *std::ranges::find(spellings_of(selector.subject), selector.topic,
                            &SelectorSpelling::topic);
}

FunctionSet calls_with(const Selector& selector) {
  using enum Function;
  const CallGroups& calls = call_groups();
  switch (selector.subject) {
    case Subject::kCall:
      return calls_with_topic(selector.topic);
    case Subject::kMade:
      return calls.make | calls.change |
             (selector.topic == Topic::kAttributeType ? set_of({C_GetAttributeValue})
                                                      : FunctionSet());
    case Subject::kKey:
      return ((calls.named | calls.steps) & ~calls.keyless) |
             (selector.topic == Topic::kAllowsMechanism
                  ? FunctionSet()
                  : calls.change | set_of({C_GetAttributeValue, C_GetObjectSize, C_DestroyObject}));
    case Subject::kOther:
      return set_of({C_GenerateKeyPair});
    case Subject::kWrapped:
      return set_of({C_WrapKey, C_WrapKeyAuthenticated});
    default:
      return calls.named & ~calls.keyless;
  }
}

FunctionSet calls_with_templates() { return call_groups().make | call_groups().change; }

FunctionSet calls_that_can_be_ignored() {
  using enum Function;
  return set_of({C_DestroyObject, C_SetAttributeValue, C_SeedRandom, C_Logout});
}

FunctionSet calls_that_take_an_iv() {
  using enum Function;
  return set_of({C_EncryptInit, C_DecryptInit, C_WrapKey, C_UnwrapKey});
}

FunctionSet calls_that_can_fail_late() {
  using enum Function;
  return set_of({C_EncryptInit, C_DecryptInit, C_SignInit, C_VerifyInit});
}

FunctionSet set_of(std::initializer_list<Function> functions) {
  FunctionSet set;
  for (const Function function : functions) {
    set.insert(function);
  }
  return set;
}

std::uint32_t curve_number(const NamedCurve* curve) {
  return curve == nullptr ? 0 : static_cast<std::uint32_t>(curve - named_curves().data() + 1);
}

std::string_view prefix_of(Subject subject) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"", "", "other.", "key.", "wrapped.", "parameter."});
  return kPrefixes[static_cast<std::size_t>(subject)];
}

CK_FLAGS use_of(Function function) {
  static constexpr auto kByFunction = [] {
    std::array<CK_FLAGS, kFunctionNumbers> uses{};
    for (const UseOfFunctions& row : kUsesOfFunctions) {
      std::fill(&uses[number_of(row.first)], &uses[number_of(row.last) + 1], row.use);
    }
    return uses;
  }();
  return kByFunction[number_of(function)];
}

}  // namespace p11emu::rules
