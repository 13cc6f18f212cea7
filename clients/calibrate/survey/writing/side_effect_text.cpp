// The rules for what a device does besides giving a code.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "clients/calibrate/survey/writing/behaviour_text.h"
#include "clients/calibrate/survey/writing/wording.h"

namespace p11emu::clients::survey {

std::vector<std::string> side_effect_texts(const Inquiry& inquiry) {
  std::map<std::string, std::string> texts;
  const auto add = [&](const Wording& wording, const std::string& body) {
    texts[std::string(wording.name)] = table_text(wording.name, body, wording);
  };
  for (const Record& record : inquiry.records()) {
    const std::vector<Move>& moves = record.probe.moves;
    if (const auto writer = record.original.iv_writer;
        writer && moves.front().mechanism == CKM_AES_GCM &&
        moves.front().function == Function::C_EncryptInit) {
      add({0, "device-makes-the-iv", "The device writes its own IV into the parameter.",
           "Keep the IV's buffer until the operation ends, and read it then."},
          fmt::format("when.mechanism = \"CKM_AES_GCM\"\niv = \"written-at-{}\"\n",
                      begins(*writer) ? "init" : "encrypt"));
    }
    if (const Move& move = moves.front();
        move.counts_bits && record.is_accepted() && move.mechanism == CKM_AES_KEY_GEN) {
      const std::uint64_t bits = facts_of_made(move, 0).bits.value_or(0);
      const std::string name = fmt::format("length-{}-is-in-bits", bits);
      add({0, name, "The device takes the length of a new key in bits.",
           "Give it in bits for this device alone."},
          fmt::format("when = {{ call = \"C_GenerateKey\", CKA_VALUE_LEN = {} "
                      "}}\nforce.CKA_VALUE_LEN = {}\n",
                      bits, bits / 8));
    }
    if (moves.front().function == Function::C_DestroyObject && record.original.is_refused() &&
        record.original.replies.size() == 2 && record.suspects.empty()) {
      add({0, "a-pair-is-one-object", "A public key goes with its private key.",
           "Read the public key before you destroy the private one."},
          "when = { call = \"C_DestroyObject\", key.class = \"private-key\" }\nalso_destroy = "
          "\"public-key\"\n");
    }
  }
  std::vector<std::string> all;
  std::ranges::transform(texts, std::back_inserter(all),
                         [](const auto& each) { return each.second; });
  return all;
}

}  // namespace p11emu::clients::survey
