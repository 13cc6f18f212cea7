#include "provider/token/objects/object.h"

#include <array>

#include "common/cryptoki/key_uses.h"
#include "provider/token/objects/disclosure.h"

namespace p11emu::token {
namespace {

CK_FLAGS uses_of(const AttributeSet& attributes) {
  CK_FLAGS uses = 0;
  for (const UsePermission& permission : kUsePermissions) {
    uses |= attributes.flag(permission.attribute) ? permission.uses : 0;
  }
  return uses;
}

}  // namespace

Object::Object(AttributeSet attributes)
    : attributes_(std::move(attributes)),
      class_(attributes_.number(CKA_CLASS).value_or(CK_UNAVAILABLE_INFORMATION)),
      key_type_(attributes_.number(CKA_KEY_TYPE).value_or(CK_UNAVAILABLE_INFORMATION)),
      uses_(uses_of(attributes_)),
      private_(attributes_.flag(CKA_PRIVATE)),
      needs_login_(private_ || has_sealed_value(attributes_)),
      always_authenticate_(attributes_.flag(CKA_ALWAYS_AUTHENTICATE)),
      allowed_(attributes_.mechanisms(CKA_ALLOWED_MECHANISMS)) {}

Object::~Object() { delete prepared(); }

const PreparedKey& Object::keep_prepared(std::unique_ptr<PreparedKey> key) const {
  const PreparedKey* first = nullptr;
  return prepared_.compare_exchange_strong(first, key.get()) ? *key.release() : *first;
}

}  // namespace p11emu::token
