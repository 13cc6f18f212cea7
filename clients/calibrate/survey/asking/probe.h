// A few calls as plain values, which any module can be asked, and what it answers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "clients/module/keys/templates.h"
#include "common/cryptoki/function.h"

namespace p11emu::clients::survey {

// Each mechanism takes the fields that it has.
struct Parameter {
  CK_MECHANISM_TYPE hash = CKM_SHA256;
  CK_MECHANISM_TYPE mask_hash = CKM_SHA256;
  CK_ULONG salt_bytes = 32;
  CK_ULONG label_bytes = 0;
  CK_ULONG kdf = CKD_NULL;
  CK_ULONG shared_bytes = 0;
  CK_ULONG iv_bytes = 12;
  bool iv_is_zero = false;
  bool has_iv_bits = true;
  CK_ULONG aad_bytes = 0;
  CK_ULONG tag_bits = 128;
  // The other party's public value.
  Bytes peer{};

  auto fields() {
    return std::tie(hash, mask_hash, salt_bytes, label_bytes, kdf, shared_bytes, iv_bytes,
                    iv_is_zero, has_iv_bits, aad_bytes, tag_bits, peer);
  }
};

// The number of a move that makes an object or a pair. 0 is none.
using SourceId = std::uint32_t;

struct Operand {
  SourceId source = 0;
  // Which of the source's templates: a pair's public one is first.
  std::uint8_t half = 0;
  // It is made for this probe alone, which may change or destroy it.
  bool is_fresh = false;
};

// What is done to the parameter of a move, or to the earlier output that a step takes. With
// kNoRoom, a step's buffer is said to hold one byte.
enum class Damage : std::uint8_t { kNone, kFlipped, kCut, kNoRoom };

// As the only byte of a template's CKA_ID, it stands for a new id each time.
inline constexpr std::uint8_t kAnyId = 0;

// One call. Decrypting, verifying and unwrapping take the output of the operation before them.
// C_FindObjects stands for looking up the key that the user named, with `bytes` as its index.
struct Move {
  Function function{};
  CK_MECHANISM_TYPE mechanism = 0;
  Parameter parameter{};
  Operand key{};
  Operand wrapped{};
  std::uint32_t bytes = 0;
  // C_GetAttributeValue reads the types of the first.
  std::vector<Attributes> templates{};
  Damage damage = Damage::kNone;
  // The mechanism's parameter is cut or padded to this.
  std::optional<std::uint32_t> parameter_bytes{};
  // These two are concessions to the original, which the built-in token does not need. The security
  // officer makes the object, and CKA_VALUE_LEN is sent in bits.
  bool is_officers = false;
  bool counts_bits = false;

  auto fields() {
    return std::tie(function, mechanism, parameter, key, wrapped, bytes, templates, damage,
                    parameter_bytes, is_officers, counts_bits);
  }
};

// One without moves removes all that the earlier ones have made.
struct Probe {
  std::vector<Move> moves{};
  bool is_read_only = false;
  bool is_logged_out = false;
  // The one move is made with empty arguments, to see whether the function is there at all.
  bool is_bare = false;
  // What to read of the objects that the last move makes, and the number to keep them under.
  std::vector<CK_ATTRIBUTE_TYPE> read_back{};
  SourceId keep_as = 0;
  // How to make the operands again, so that a new worker can take over at any probe.
  std::map<SourceId, Move> sources{};

  auto fields() {
    return std::tie(moves, is_read_only, is_logged_out, is_bare, read_back, keep_as, sources);
  }
};

struct Reply {
  CK_RV code;
  // The length of the call's input.
  std::uint32_t bytes;
};

enum class Fate : std::uint8_t {
  kNotAsked,
  kAnswered,
  // It would not have been safe, or its operands could not be made.
  kWithheld,
  // The module crashed, hung or lost its session.
  kLost,
};

struct Answer {
  Fate fate = Fate::kNotAsked;
  // Up to the first refusal.
  std::vector<Reply> replies{};
  // For each object made, those of Probe::read_back that it gave.
  std::vector<Attributes> read{};
  bool is_stored = false;
  // The module has not let go of an object, which it may do in a new process.
  bool needs_new_process = false;
  // The call that wrote into the IV of a parameter.
  std::optional<Function> iv_writer{};
  // The result of a call for information, or the labels of objects that could not be removed.
  Bytes output{};

  [[nodiscard]] bool is_accepted() const {
    return fate == Fate::kAnswered && !replies.empty() && replies.back().code == CKR_OK;
  }
  [[nodiscard]] bool is_refused() const {
    return fate == Fate::kAnswered && !replies.empty() && replies.back().code != CKR_OK;
  }
  auto fields() {
    return std::tie(fate, replies, read, is_stored, needs_new_process, iv_writer, output);
  }
};

bool makes_or_copies_objects(Function function);
bool generates_rsa_pair(const Move& move);
// Whether it starts an operation or a search.
bool begins(Function function);

// Between two processes of one program.
std::string packed(Probe probe);
std::string packed(Answer answer);
Probe unpacked_probe(std::string_view text);
Answer unpacked_answer(std::string_view text);

}  // namespace p11emu::clients::survey
