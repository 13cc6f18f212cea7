#include "clients/calibrate/survey/asking/probe.h"

#include <utility>

#include "clients/process/message.h"
#include "emulator/rules/selector.h"

namespace p11emu::clients::survey {

bool makes_or_copies_objects(Function function) {
  return function != Function::C_SetAttributeValue &&
         rules::calls_with_templates().contains(function);
}

// The mechanism alone would not tell: its number is 0, as is that of a move without one.
bool generates_rsa_pair(const Move& move) {
  return move.function == Function::C_GenerateKeyPair &&
         move.mechanism == CKM_RSA_PKCS_KEY_PAIR_GEN;
}

bool begins(Function function) {
  using enum Function;
  static const FunctionSet kStarts = rules::set_of(
      {C_EncryptInit, C_DecryptInit, C_DigestInit, C_SignInit, C_VerifyInit, C_SignRecoverInit,
       C_VerifyRecoverInit, C_MessageEncryptInit, C_MessageDecryptInit, C_MessageSignInit,
       C_MessageVerifyInit, C_FindObjectsInit});
  return kStarts.contains(function);
}

std::string packed(Probe probe) { return Message().put(std::move(probe)).bytes(); }
std::string packed(Answer answer) { return Message().put(std::move(answer)).bytes(); }
Probe unpacked_probe(std::string_view text) { return Message(std::string(text)).take<Probe>(); }
Answer unpacked_answer(std::string_view text) { return Message(std::string(text)).take<Answer>(); }

}  // namespace p11emu::clients::survey
