// A token's label and PINs, as they are stored.
#pragma once

#include <algorithm>
#include <array>

#include "provider/token/store/sealing.h"
#include "provider/token/store/store.h"

namespace p11emu::token {

inline constexpr std::size_t kMinPinSize = 4;
inline constexpr std::size_t kMaxPinSize = 255;

// CKR_PIN_LEN_RANGE unless it may become a PIN.
Status check_new_pin(ByteView pin);

// Work that leaves a database with this label, this SO PIN, a new master key and nothing else.
Result<Store::Work> prepare_blank_token(ByteView label, ByteView so_pin);

// Sets the label, and adds the flags that tell the state of the PINs.
Status describe_token(Store& store, CK_TOKEN_INFO& info);

// Checks the PIN of CKU_SO or CKU_USER, and counts a wrong one.
Result<MasterKey> verify_pin(Store& store, CK_USER_TYPE user, ByteView pin);

// Also unlocks the PIN.
Status store_pin(Store& store, CK_USER_TYPE user, const MasterKey& key, ByteView pin);

}  // namespace p11emu::token
