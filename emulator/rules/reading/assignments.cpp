#include "emulator/rules/reading/assignments.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/bytes.h"
#include "common/text/text.h"

namespace p11emu::rules {
namespace {

constexpr std::int64_t kMostRandomBytes = 1024;

using Piece = Assignment::Piece;

std::string big_endian(std::uint64_t number) {
  std::string bytes;
  for (; number != 0 || bytes.empty(); number >>= 8) {
    bytes.insert(bytes.begin(), static_cast<char>(number));
  }
  return bytes;
}

// Text in which {CKA_LABEL} and {CKA_ID:hex} stand for attributes.
std::vector<Piece> pieces_of(Value value, const Vocabulary& names) {
  constexpr std::size_t kMostPieces = 16;
  const std::string text = value.text();
  const std::string upper = upper_case(text);
  std::vector<Piece> pieces;
  for (std::size_t next = 0; next < text.size();) {
    const std::size_t open = upper.find("{CKA_", next);
    pieces.push_back({.bytes = text.substr(next, open - next)});
    if (open == std::string::npos) {
      break;
    }
    const std::size_t close = text.find('}', open);
    const auto parts = split(upper.substr(open + 1, close - open - 1), ":");
    if (close == std::string::npos || parts.size() > 2 ||
        (parts.size() == 2 && parts[1] != "HEX") || pieces.size() > 2 * kMostPieces) {
      value.expected(
          fmt::format("text with up to {} of {{CKA_LABEL}} or {{CKA_ID:hex}}", kMostPieces));
    }
    pieces.push_back(
        {.kind = parts.size() == 2 ? Piece::Kind::kAttributeInHex : Piece::Kind::kAttribute,
         .number = names.matching(value, "CKA", parts[0]).front()});
    next = close + 1;
  }
  return pieces;
}

void read_bytes(Value value, const Vocabulary& names, Assignment& assignment) {
  std::vector<Piece>& pieces = assignment.pieces;
  if (value.is_integer()) {
    pieces = {{.bytes = big_endian(value.integer(0, INT64_MAX))}};
    return;
  }
  if (!value.is_table()) {
    pieces = pieces_of(value, names);
    return;
  }
  int forms = 0;
  const auto take = [&](std::vector<Piece> read) {
    pieces = std::move(read);
    ++forms;
  };
  value.read({
      {"text", [&](Value v) { take(pieces_of(v, names)); }},
      {"hex", [&](Value v) { take({{.bytes = read_hex(v)}}); }},
      {"random",
       [&](Value v) {
         take({{Piece::Kind::kRandom, "", static_cast<CK_ULONG>(v.integer(1, kMostRandomBytes))}});
       }},
      {"first", [&](Value v) { assignment.most_bytes = v.integer(0, INT32_MAX); }},
  });
  if (forms != 1) {
    value.fail("expected one of the keys text, hex and random");
  }
}

}  // namespace

Assignment read_assignment(Value value, CK_ATTRIBUTE_TYPE type, bool is_forced,
                           const Vocabulary& names) {
  Assignment assignment{.attribute = type, .is_forced = is_forced};
  const SelectorSpelling spelling = spelling_of({Subject::kMade, Topic::kAttributeValue, type});
  const auto add = [&](auto number) {
    assignment.pieces.push_back({.bytes = std::string(text_of_bytes(memory_of(number)))});
  };
  const bool is_open = spelling.domain == Domain::kAny;
  if (attribute_form(type) == AttributeForm::kMechanisms) {
    std::ranges::for_each(names.constants(value, "CKM"), add);
  } else if (spelling.domain == Domain::kConstant) {
    add(names.constant(value, spelling.words));
  } else if (spelling.domain == Domain::kNumber || (is_open && value.is_integer())) {
    add(static_cast<CK_ULONG>(value.integer(0, UINT32_MAX)));
  } else if (spelling.domain == Domain::kFlag ||
             (is_open && !value.is_text() && !value.is_table())) {
    add(static_cast<CK_BBOOL>(value.flag()));
  } else {
    read_bytes(value, names, assignment);
  }
  return assignment;
}

}  // namespace p11emu::rules
