// One whole operation, from setting it up to its result, on a module or on the host.
#pragma once

#include <functional>

#include "clients/module/bulk_algorithm.h"
#include "clients/module/session.h"

namespace p11emu::clients {

// The output must have this much more room than the input, for a digest or a tag.
inline constexpr ByteCount kOutputSlack = 64_B;

using BulkOperation = std::function<void(ByteSpan input, ByteSpan output)>;

// Init and one call. Throws ModuleError.
BulkOperation module_operation(const Session& session, const BulkAlgorithm& algorithm,
                               CK_OBJECT_HANDLE key);

// The same through libcrypto, with the algorithm fetched and the context made beforehand, as a
// careful application would. Empty if this libcrypto does not have the algorithm.
BulkOperation host_operation(const BulkAlgorithm& algorithm);
// It takes any bytes: a tag is not checked.
BulkOperation host_decryption(const BulkAlgorithm& cipher);

// Throws unless a function of libcrypto gave 1.
void check_host(int result);

}  // namespace p11emu::clients
