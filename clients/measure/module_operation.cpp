#include "clients/measure/operation_calls.h"
#include "clients/measure/operations.h"

namespace p11emu::clients {

BulkOperation module_operation(const Session& session, const BulkAlgorithm& algorithm,
                               CK_OBJECT_HANDLE key) {
  const Role role = algorithm.family == Family::kDigest ? Role::kDigest
                    : algorithm.family == Family::kMac  ? Role::kSign
                                                        : Role::kEncrypt;
  return [calls = OperationCalls(session, role, algorithm.mechanism(), key)](
             ByteSpan input, ByteSpan output) { calls.whole(input, output); };
}

}  // namespace p11emu::clients
