#include "clients/measure/operations.h"
#include "clients/module/module_error.h"

namespace p11emu::clients {

BulkOperation module_operation(const Session& session, const BulkAlgorithm& algorithm,
                               CK_OBJECT_HANDLE key) {
  return [&session, &algorithm, key](ByteSpan input, ByteSpan output) {
    CK_MECHANISM mechanism = algorithm.mechanism();
    const CK_SESSION_HANDLE handle = session.handle();
    CK_ULONG size = output.size();
    if (algorithm.family == Family::kDigest) {
      P11EMU_CALL(session, C_DigestInit, handle, &mechanism);
      P11EMU_CALL(session, C_Digest, handle, input.data(), input.size(), output.data(), &size);
    } else if (algorithm.family == Family::kMac) {
      P11EMU_CALL(session, C_SignInit, handle, &mechanism, key);
      P11EMU_CALL(session, C_Sign, handle, input.data(), input.size(), output.data(), &size);
    } else {
      P11EMU_CALL(session, C_EncryptInit, handle, &mechanism, key);
      P11EMU_CALL(session, C_Encrypt, handle, input.data(), input.size(), output.data(), &size);
    }
  };
}

}  // namespace p11emu::clients
