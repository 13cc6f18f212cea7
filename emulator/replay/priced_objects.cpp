#include "emulator/replay/priced_objects.h"

#include <algorithm>

namespace p11emu {
namespace {

// Of what the call makes, or else of the object that it is about.
std::uint32_t token_objects_in(const TracedCall& traced) {
  using enum Function;
  const auto asked = [](const TracedTemplate& given) { return given.flag(CKA_TOKEN); };
  if (rules::makes_objects(traced.call.function)) {
    return static_cast<std::uint32_t>(
        std::ranges::count(traced.templates, std::optional(true), asked));
  }
  switch (older_form_of(traced.call.function)) {
    case C_WrapKey:
      return traced.second_key && traced.second_key->flag(CKA_TOKEN) == true ? 1 : 0;
    case C_CopyObject:
      if (!traced.templates.empty() && asked(traced.templates.front())) {
        return *asked(traced.templates.front()) ? 1 : 0;
      }
      [[fallthrough]];
    case C_DestroyObject:
    case C_GetObjectSize:
    case C_GetAttributeValue:
    case C_SetAttributeValue:
      return traced.key.flag(CKA_TOKEN) == true ? 1 : 0;
    default:
      return 0;
  }
}

}  // namespace

void PricedObjects::note(TracedCall& traced) {
  Call& call = traced.call;
  if (traced.inventory) [[unlikely]] {
    const std::uint64_t count = traced.inventory->count;
    on_token_ = count < Inventory::kMostCounted ? std::optional(static_cast<std::uint32_t>(count))
                                                : std::nullopt;
  }
  call.token_object = token_objects_in(traced) > 0;
  if (rules::generates_keys(call.function)) {
    call.operation.token_key = call.token_object;
  } else if (call.kind != CallKind::kManagement) {
    call.operation.token_key = traced.key.flag(CKA_TOKEN) == true;
  } else if (call.function == Function::C_FindObjectsInit && on_token_) {
    call.visible_objects = {static_cast<std::uint32_t>(sessions_.size()), *on_token_};
  }
  if (traced.result == CKR_OK && call.outcome != Outcome::kSizeQuery) {
    follow(traced);
  }
}

void PricedObjects::follow(const TracedCall& traced) {
  using enum Function;
  const Call& call = traced.call;
  if (rules::makes_objects(call.function) || call.function == C_CopyObject) {
    if (on_token_) {
      *on_token_ += token_objects_in(traced);
    }
    for (const std::uint64_t handle : traced.made) {
      // A copy is listed there whichever kind its original is.
      if (handle != 0 && !(call.function == C_CopyObject && call.token_object)) {
        sessions_[handle] = call.session;
      }
    }
  } else if (call.function == C_DestroyObject) {
    if (sessions_.erase(traced.object) == 0 && call.token_object && on_token_ > 0U) {
      --*on_token_;
    }
  } else if (call.function == C_CloseSession) {
    std::erase_if(sessions_, [&](const auto& each) { return each.second == call.session; });
  } else if (call.function == C_CloseAllSessions) {
    sessions_.clear();
  }
}

}  // namespace p11emu
