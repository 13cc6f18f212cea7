// What rules need to know about an object, live or in a trace.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "emulator/rules/behaviour.h"
#include "emulator/rules/evidence.h"

namespace p11emu::rules {

// What never changes in an object. Each is empty if the object has none.
struct ObjectFacts {
  std::optional<CK_OBJECT_CLASS> object_class{};
  std::optional<CK_KEY_TYPE> key_type{};
  std::optional<std::uint64_t> bits{};
  // As Domain::kCurve: its place in named_curves() plus one, or 0 if it has no name.
  std::optional<std::uint32_t> curve{};
  // Its value of the binding's attribute.
  std::optional<CK_ULONG> bound{};
  // A post-quantum key's CKA_PARAMETER_SET. Such a key has no `bits`.
  std::optional<CK_ULONG> parameter_set{};

  // Sets `bits`, `curve` and `parameter_set` from these attributes, if they say.
  void note_size(std::span<const CK_ATTRIBUTE> attributes);
  // Sets `bound`, and gives the key the type and size that this value stands for, if it is listed.
  void bind(const Binding& binding, CK_ULONG value);
  bool operator==(const ObjectFacts&) const = default;
};

std::optional<CK_ULONG> number_in(std::span<const CK_ATTRIBUTE> attributes, CK_ATTRIBUTE_TYPE type);

// Of the object that one of a call's templates makes. What that leaves out comes from the
// mechanism, which has the standard's number, or from a pair's other half.
ObjectFacts facts_of_new(Function function, CK_MECHANISM_TYPE mechanism,
                         std::span<const std::span<const CK_ATTRIBUTE>> given, std::size_t half);

// For any selector of an object but its attributes. `mechanism` is the call's.
Fact fact_of_object(const ObjectFacts& facts, Topic topic, const Behaviour& behaviour,
                    CK_MECHANISM_TYPE mechanism);

constexpr bool generates_keys(Function function) {
  return function == Function::C_GenerateKey || function == Function::C_GenerateKeyPair;
}
// Whether it makes new objects from its templates, which a copy does not.
constexpr bool makes_objects(Function function) {
  using enum Function;
  return generates_keys(function) || function == C_CreateObject || function == C_DeriveKey ||
         older_form_of(function) == C_UnwrapKey || function == C_EncapsulateKey ||
         function == C_DecapsulateKey;
}

// Whether its template is about an object that exists.
constexpr bool changes_stored(Function function) {
  return function == Function::C_CopyObject || function == Function::C_SetAttributeValue;
}
constexpr bool is_key_class(CK_OBJECT_CLASS object_class) {
  return object_class == CKO_PUBLIC_KEY || object_class == CKO_PRIVATE_KEY ||
         object_class == CKO_SECRET_KEY;
}

// Whether a template, live or in a trace, has some attribute more than once.
bool has_repeats(const auto& attributes) {
  std::vector<CK_ATTRIBUTE_TYPE> types;
  types.reserve(attributes.size());
  for (const auto& attribute : attributes) {
    types.push_back(attribute.type);
  }
  std::ranges::sort(types);
  return std::ranges::adjacent_find(types) != types.end();
}

// An object, as the counters see it.
struct Footprint {
  CK_OBJECT_CLASS object_class = CK_UNAVAILABLE_INFORMATION;
  std::uint64_t bytes = 0;
};

// `length_of` gives an attribute's length, or 0.
template <class LengthOf>
Footprint footprint_of(const ObjectFacts& facts, LengthOf length_of) {
  return {facts.object_class.value_or(CK_UNAVAILABLE_INFORMATION),
          length_of(CKA_ID) + length_of(CKA_LABEL) +
              (facts.key_type ? (facts.bits.value_or(0) + 7) / 8 : length_of(CKA_VALUE))};
}

}  // namespace p11emu::rules
