#include "emulator/judging/algorithm_refusal.h"

#include <algorithm>
#include <vector>

#include "common/cryptoki/mechanisms.h"
#include "emulator/judging/recorded_call.h"
#include "emulator/operation.h"

namespace p11emu {
namespace {

// The functions through which a program can have the call's work done, the usual one first.
std::vector<Function> functions_for(const Operation& operation) {
  using enum Function;
  if (operation.role == Role::kOther) {
    return operation.algorithm == "random"          ? std::vector{C_GenerateRandom}
           : operation.algorithm == "secret-keygen" ? std::vector{C_GenerateKey}
           : operation.algorithm.name().ends_with("keygen")
               ? std::vector{C_GenerateKeyPair}
               : std::vector{C_DeriveKey, C_GenerateKey};
  }
  if (operation.algorithm.is_a("ml-kem")) {
    return {operation.role == Role::kEncrypt ? C_EncapsulateKey : C_DecapsulateKey};
  }
  std::vector functions = {function_of(CallKind::kSingle, operation.role)};
  if (operation.role == Role::kEncrypt) {
    functions.push_back(C_WrapKey);
  }
  return functions;
}

}  // namespace

const rules::Rule* choose_mechanism(const rules::Rulebook& rulebook, Call& call) {
  const Profile& profile = rulebook.profile();
  const std::vector<Function> functions = functions_for(call.operation);
  const Algorithm algorithm = call.operation.algorithm;
  std::vector<CK_MECHANISM_TYPE> mechanisms;
  for (const MechanismAlgorithms& known : known_mechanisms()) {
    mechanisms.push_back(known.mechanism);
  }
  for (const auto& [listed, entry] : profile.behaviour.mechanisms.entries) {
    mechanisms.push_back(listed);
  }
  std::erase_if(mechanisms, [&](CK_MECHANISM_TYPE mechanism) {
    const Operation its =
        operation_of(profile.behaviour.standard("CKM", mechanism), call.operation.role);
    return algorithm == Algorithm() || its.algorithm != algorithm.for_any_key();
  });
  call.function = functions.front();
  const rules::Rule* refusal = nullptr;
  for (const CK_MECHANISM_TYPE mechanism : mechanisms) {
    const auto offered = std::ranges::find_if(functions, [&](Function each) {
      return (rulebook.offer(mechanism).uses & rules::use_of(each)) != 0;
    });
    call.function = offered != functions.end() ? *offered : functions.front();
    call.operation.mechanism = mechanism;
    const rules::Rule* rule =
        decide_recorded(rulebook, call, {.earlier = Circumstances::Progress()}).rule;
    if (rule == nullptr) {
      return nullptr;
    }
    // A mechanism that it offers has the more telling refusal.
    refusal = refusal == nullptr || offered != functions.end() ? rule : refusal;
  }
  return refusal != nullptr ? refusal : decide_recorded(rulebook, call).rule;
}

const rules::Rule* refusal_of_algorithm(const rules::Rulebook& rulebook, Call call) {
  return choose_mechanism(rulebook, call);
}

}  // namespace p11emu
