// What the tables of session objects and of token objects have in common.
#pragma once

#include <functional>

#include "provider/token/handles/snapshot.h"

namespace p11emu::token {

// The result of looking up a handle.
struct Sighting {
  std::shared_ptr<const Snapshot> snapshot;
  // For a token object, the store's count of changes at which the snapshot was current.
  std::uint64_t changes = 0;
};

// From an object's attributes to its new ones.
using Change = std::function<Result<AttributeSet>(const AttributeSet&)>;
// Whether an object with these attributes may be destroyed.
using Permission = std::function<Status(const AttributeSet&)>;

// Token objects have the odd handles and session objects the even ones. None is used twice.
constexpr bool is_token_handle(CK_OBJECT_HANDLE handle) { return handle % 2 == 1; }
inline constexpr CK_OBJECT_HANDLE kFirstTokenHandle = 1;
inline constexpr CK_OBJECT_HANDLE kFirstSessionHandle = 2;
inline constexpr CK_OBJECT_HANDLE kHandleStep = 2;

}  // namespace p11emu::token
