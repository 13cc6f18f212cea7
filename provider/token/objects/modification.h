// The rules for changing and copying an object. Each gives all the attributes of the result.
#pragma once

#include "provider/token/objects/authority.h"

namespace p11emu::token {

Result<AttributeSet> modified(const AttributeSet& object, const AttributeSet& changes,
                              const Authority& authority);

Result<AttributeSet> copied(const AttributeSet& object, const AttributeSet& changes,
                            const Authority& authority);

}  // namespace p11emu::token
