#include "provider/layers/faults/stale_handles.h"

#include <algorithm>
#include <concepts>

#include "provider/interface/batch.h"
#include "provider/layers/describing/new_objects.h"

namespace p11emu {
namespace {

template <class Args, class... Any>
concept OneOf = (std::same_as<Args, Any> || ...);

}  // namespace

Status StaleHandles::check(const Arguments& arguments) {
  if (!has_stale_) {
    return CKR_OK;
  }
  const auto fresh = [this](CK_OBJECT_HANDLE handle, CK_RV otherwise) {
    return require(!is_stale(handle), otherwise);
  };
  return std::visit(
      [&]<class Args>(const Args& given) -> Status {
        using namespace args;
        if constexpr (OneOf<Args, DestroyObject, GetObjectSize, GetAttributes, SetAttributes>) {
          return fresh(given.object, CKR_OBJECT_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, CopyObject>) {
          return fresh(given.original, CKR_OBJECT_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, Begin, DigestKey>) {
          return fresh(given.key, CKR_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, WrapKey>) {
          P11EMU_TRY(fresh(given.wrapping_key, CKR_WRAPPING_KEY_HANDLE_INVALID));
          return fresh(given.key, CKR_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, UnwrapKey>) {
          return fresh(given.unwrapping_key, CKR_UNWRAPPING_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, EncapsulateKey>) {
          return fresh(given.public_key, CKR_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, DecapsulateKey>) {
          return fresh(given.private_key, CKR_UNWRAPPING_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, DeriveKey>) {
          return fresh(given.base_key, CKR_KEY_HANDLE_INVALID);
        } else if constexpr (OneOf<Args, Batch>) {
          for (BatchedOperation& each : given.operations) {
            if (is_stale(each.begin.key) || (each.mac && is_stale(each.mac->key))) {
              each.result = CKR_KEY_HANDLE_INVALID;
            }
          }
          return CKR_OK;
        } else {
          return CKR_OK;
        }
      },
      arguments);
}

void StaleHandles::note_results(const Arguments& arguments) {
  std::visit(
      [this]<class Args>(const Args& given) {
        if constexpr (OneOf<Args, args::Find>) {
          for (const CK_OBJECT_HANDLE found :
               given.objects.first(std::min(given.found, given.objects.size()))) {
            note(found);
          }
        } else if constexpr (requires { new_objects_of(given); }) {
          new_objects_of(given).for_each_possible_handle(
              [this](CK_OBJECT_HANDLE made) { note(made); });
        }
      },
      arguments);
}

void StaleHandles::make_all_stale() {
  const std::lock_guard lock(mutex_);
  stale_up_to_ = highest_;
  given_again_.clear();
  has_stale_ = true;
}

void StaleHandles::make_stale(CK_OBJECT_HANDLE handle) {
  const std::lock_guard lock(mutex_);
  singled_out_.insert(handle);
  has_stale_ = true;
}

bool StaleHandles::is_stale(CK_OBJECT_HANDLE handle) {
  const std::lock_guard lock(mutex_);
  return handle != CK_INVALID_HANDLE &&
         (singled_out_.contains(handle) ||
          (handle <= stale_up_to_ && !given_again_.contains(handle)));
}

void StaleHandles::note(CK_OBJECT_HANDLE handle) {
  const std::lock_guard lock(mutex_);
  highest_ = std::max(highest_, handle);
  if (handle <= stale_up_to_) {
    given_again_.insert(handle);
  }
  if (has_stale_) {
    singled_out_.erase(handle);
  }
}

}  // namespace p11emu
