// The rules for making an object.
#pragma once

#include "provider/token/objects/authority.h"
#include "provider/token/objects/object_access.h"

namespace p11emu::token {

// Applies every rule that does not need the key material.
Status check_blueprint(const Blueprint& blueprint, const Authority& authority);

// All the attributes of the new object.
Result<AttributeSet> build_object(const Blueprint& blueprint, const Authority& authority);

// For an object that is about to be made, as new or as a copy.
Status check_new_object(const AttributeSet& object, const Authority& authority);
Status assign_unique_id(AttributeSet& object);

}  // namespace p11emu::token
