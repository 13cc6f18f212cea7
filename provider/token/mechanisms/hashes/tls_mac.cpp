// The verify_data of a TLS Finished message. The input is the hash of the handshake.
#include "common/cryptoki/bytes.h"
#include "provider/token/mechanisms/base/signing.h"
#include "provider/token/mechanisms/base/tls.h"

namespace p11emu::token {
namespace {

constexpr CK_ULONG kServer = 1;
constexpr CK_ULONG kClient = 2;
constexpr std::size_t kMinMacSize = 12;
constexpr std::size_t kMaxMacSize = 1024;
// libcrypto takes 1024 bytes of label and seed.
constexpr std::size_t kMaxInputSize = 1000;

class TlsMac final : public SigningOperation {
 public:
  explicit TlsMac(ByteView master_secret) : master_secret_(master_secret) {}

 private:
  Status configure(ByteView parameter) override {
    const auto given = P11EMU_TRY(parameter_as<CK_TLS_MAC_PARAMS>(parameter));
    P11EMU_TRY(
        valid_parameter(given.ulServerOrClient == kServer || given.ulServerOrClient == kClient));
    P11EMU_TRY(
        valid_parameter(given.ulMacLength >= kMinMacSize && given.ulMacLength <= kMaxMacSize));
    hash_name_ = P11EMU_TRY(tls_prf_hash(given.prfHashMechanism));
    label_ = given.ulServerOrClient == kServer ? "server finished" : "client finished";
    size_ = given.ulMacLength;
    return CKR_OK;
  }

  [[nodiscard]] std::size_t signature_size() const override { return size_; }

  Status sign(ByteView data, ByteSpan signature) override {
    P11EMU_TRY(require(data.size() <= kMaxInputSize, CKR_DATA_LEN_RANGE));
    const auto mac =
        P11EMU_TRY(tls_prf(hash_name_, master_secret_, {bytes_of_text(label_), data}, size_));
    std::ranges::copy(mac, signature.begin());
    return CKR_OK;
  }

  ByteView master_secret_;
  const char* hash_name_ = nullptr;
  std::string_view label_;
  std::size_t size_ = 0;
};

Result<OperationPtr> make_tls_mac(OperationKind /*kind*/, const Object* key) {
  return std::make_unique<TlsMac>(key->attributes().bytes(CKA_VALUE));
}

}  // namespace

void add_tls_mac(Mechanisms& mechanisms) {
  for (const CK_MECHANISM_TYPE type : {CKM_TLS_MAC, CKM_TLS12_MAC}) {
    mechanisms.push_back({type, kSigns, tls_secrets(), make_tls_mac});
  }
}

}  // namespace p11emu::token
