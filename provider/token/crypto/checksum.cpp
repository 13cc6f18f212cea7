#include "provider/token/crypto/checksum.h"

#include <algorithm>

#include "provider/token/crypto/hash.h"

namespace p11emu::token {
namespace {

constexpr std::size_t kChecksumSize = 8;

}  // namespace

Result<SecretBytes> with_checksum(ByteView bytes) {
  const HashValue hash = P11EMU_TRY(find_hash(CKM_SHA256)->of(bytes));
  SecretBytes checked(bytes.size() + kChecksumSize);
  std::copy_n(hash.begin(), kChecksumSize, std::ranges::copy(bytes, checked.begin()).out);
  return checked;
}

Result<ByteView> without_checksum(ByteView checked, CK_RV altered) {
  P11EMU_TRY(require(checked.size() > kChecksumSize, altered));
  const ByteView bytes = checked.first(checked.size() - kChecksumSize);
  const HashValue hash = P11EMU_TRY(find_hash(CKM_SHA256)->of(bytes));
  P11EMU_TRY(
      require(std::ranges::equal(checked.last(kChecksumSize), ByteView(hash).first(kChecksumSize)),
              altered));
  return bytes;
}

}  // namespace p11emu::token
