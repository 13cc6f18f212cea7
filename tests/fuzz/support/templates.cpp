#include "tests/fuzz/support/templates.h"

#include "provider/token/objects/attribute_rules.h"

namespace p11emu::test {
namespace {

using token::Form;

// One more than the token takes.
constexpr int kDeepest = 3;

CK_ATTRIBUTE_TYPE any_type(Input& input) {
  return input.one_in(32) ? input.number() : input.pick(token::attribute_rules()).type;
}

ByteSpan copy_of_template(Input& input, const RawTemplate& nested) {
  return input.copy_of(
      {reinterpret_cast<const std::uint8_t*>(nested.data()), nested.size() * sizeof(CK_ATTRIBUTE)});
}

ByteSpan value_for(CK_ATTRIBUTE_TYPE type, Input& input, int depth) {
  const Form form = token::form_of(type);
  // It holds pointers, which must be valid.
  if (form == Form::kTemplate) {
    return copy_of_template(input,
                            depth < kDeepest ? loose_template(input, depth + 1) : RawTemplate());
  }
  // A token object that could not be destroyed would outlast its input.
  if (type == CKA_DESTROYABLE) {
    return input.copy_of_value(CK_BBOOL{CK_TRUE});
  }
  if (form == Form::kBytes || form == Form::kDate || input.one_in(16)) {
    return input.bytes();
  }
  return form == Form::kFlag ? input.copy_of_value(static_cast<CK_BBOOL>(input.byte() % 3))
                             : input.copy_of_value(input.number());
}

CK_ATTRIBUTE attribute(CK_ATTRIBUTE_TYPE type, ByteSpan value) {
  return {type, value.data(), value.size()};
}

}  // namespace

RawTemplate loose_template(Input& input, int depth) {
  RawTemplate made(input.byte() % 5);
  for (CK_ATTRIBUTE& each : made) {
    const CK_ATTRIBUTE_TYPE type = any_type(input);
    each = attribute(type, value_for(type, input, depth));
    if (input.one_in(64)) {
      each.pValue = nullptr;
    }
  }
  return made;
}

RawTemplate key_template(Input& input, const Target& target) {
  RawTemplate made;
  for (const auto& [type, value] : target.keys()[input.byte() % target.keys().size()].attributes) {
    made.push_back(attribute(type, input.copy_of(value)));
  }
  while (!made.empty() && input.one_in(2)) {
    const auto chosen = made.begin() + input.byte() % std::ssize(made);
    if (input.one_in(2)) {
      made.erase(chosen);
    } else {
      *chosen = attribute(chosen->type, value_for(chosen->type, input, 0));
    }
  }
  std::ranges::copy(loose_template(input), std::back_inserter(made));
  return made;
}

RawTemplate empty_template(Input& input, int depth) {
  RawTemplate made(input.byte() % 5);
  for (CK_ATTRIBUTE& each : made) {
    const CK_ATTRIBUTE_TYPE type = any_type(input);
    // The token chooses the types inside a nested one, so any buffer there may be read as a
    // template: zeros are a valid one.
    each = attribute(type, token::form_of(type) == Form::kTemplate && depth == 0
                               ? copy_of_template(input, empty_template(input, depth + 1))
                               : input.room(input.byte()));
  }
  return made;
}

}  // namespace p11emu::test
