// What a call says about the objects that it makes.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "provider/interface/layer.h"

namespace p11emu {

// The objects that a call makes: their templates, where their handles go, and its mechanism or 0.
struct NewObjects {
  using VisitHandle = std::function<void(CK_OBJECT_HANDLE)>;

  [[nodiscard]] std::span<const Template> given() const { return {templates.data(), count}; }
  // For these two the call must have succeeded.
  // Those that it made from `templates`, in their order.
  void for_each_handle(const VisitHandle& visit) const;
  // Also those that a derivation may have made besides: keys with templates of their own, and the
  // placeholders in a key block. Some may be no handles, since a module need not set those.
  void for_each_possible_handle(const VisitHandle& visit) const;

  Function function{};
  CK_MECHANISM_TYPE mechanism = 0;
  std::array<Template, 2> templates{};
  // Null where the call gives none back.
  std::array<const CK_OBJECT_HANDLE*, 2> handles{};
  std::size_t count = 1;
  // Of a derivation, which may give keys back there.
  ByteView parameter{};
};

// One overload for each kind of call that makes objects.
inline NewObjects new_objects_of(const args::CreateObject& call) {
  return {Function::C_CreateObject, 0, {call.attributes}, {&call.object}};
}
inline NewObjects new_objects_of(const args::CopyObject& call) {
  return {Function::C_CopyObject, 0, {call.changes}, {&call.copy}};
}
inline NewObjects new_objects_of(const args::GenerateKey& call) {
  return {Function::C_GenerateKey, call.mechanism.type, {call.attributes}, {&call.key}};
}
inline NewObjects new_objects_of(const args::GenerateKeyPair& call) {
  return {Function::C_GenerateKeyPair,
          call.mechanism.type,
          {call.public_attributes, call.private_attributes},
          {&call.public_key, &call.private_key},
          2};
}
inline NewObjects new_objects_of(const args::UnwrapKey& call) {
  return {Function::C_UnwrapKey, call.mechanism.type, {call.attributes}, {&call.key}};
}
inline NewObjects new_objects_of(const args::EncapsulateKey& call) {
  return {Function::C_EncapsulateKey,
          call.mechanism.type,
          {call.attributes},
          {call.ciphertext.is_size_query() ? nullptr : &call.key}};
}
inline NewObjects new_objects_of(const args::DecapsulateKey& call) {
  return {Function::C_DecapsulateKey, call.mechanism.type, {call.attributes}, {&call.key}};
}
NewObjects new_objects_of(const args::DeriveKey& call);

}  // namespace p11emu
