#include "provider/token/crypto/hash.h"

#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstring>

namespace p11emu::token {
namespace {

// Over a context that is a plain structure: it needs no allocation and can be saved.
template <class Context, std::size_t kBlockSize, auto Init, auto Update, auto Final>
class PlainHasher final : public Hasher {
 public:
  static std::unique_ptr<Hasher> make(const Hash& hash) {
    return std::make_unique<PlainHasher>(hash.size);
  }

  using Hasher::Hasher;
  ~PlainHasher() override { explicit_bzero(&context_, sizeof context_); }

  Status restart() override { return check(Init(&context_)); }
  Status update(ByteView data) override {
    return check(Update(&context_, data.data(), data.size()));
  }
  Status finish(std::uint8_t* value) override { return check(Final(value, &context_)); }

  [[nodiscard]] ByteView state() const override {
    return {reinterpret_cast<const std::uint8_t*>(&context_), sizeof context_};
  }

  bool restore(ByteView state) override {
    if (state.size() != sizeof context_) {
      return false;
    }
    std::memcpy(&context_, state.data(), sizeof context_);
    // libcrypto indexes with these two fields. Any value of the others is only a wrong digest.
    if constexpr (requires { context_.md_len; }) {
      if (context_.md_len != size()) {
        return false;
      }
    }
    return context_.num < kBlockSize;
  }

 private:
  Context context_{};
};

// Unlike the others, these two leave the last message's tail in the context, where a saved state
// would show it.
template <auto Init>
int clear_and_init(SHA512_CTX* context) {
  context->u = {};
  return Init(context);
}

using Md5 = PlainHasher<MD5_CTX, MD5_CBLOCK, MD5_Init, MD5_Update, MD5_Final>;
using Sha1 = PlainHasher<SHA_CTX, SHA_CBLOCK, SHA1_Init, SHA1_Update, SHA1_Final>;
using Sha224 = PlainHasher<SHA256_CTX, SHA256_CBLOCK, SHA224_Init, SHA224_Update, SHA224_Final>;
using Sha256 = PlainHasher<SHA256_CTX, SHA256_CBLOCK, SHA256_Init, SHA256_Update, SHA256_Final>;
using Sha384 = PlainHasher<SHA512_CTX, SHA512_CBLOCK, clear_and_init<SHA384_Init>, SHA384_Update,
                           SHA384_Final>;
using Sha512 = PlainHasher<SHA512_CTX, SHA512_CBLOCK, clear_and_init<SHA512_Init>, SHA512_Update,
                           SHA512_Final>;

class EvpHasher final : public Hasher {
 public:
  static std::unique_ptr<Hasher> make(const Hash& hash) {
    return std::make_unique<EvpHasher>(hash);
  }

  explicit EvpHasher(const Hash& hash) : Hasher(hash.size), algorithm_(hash.algorithm()) {}

  Status restart() override {
    return check(EVP_DigestInit_ex2(context_.get(), algorithm_, nullptr));
  }
  Status update(ByteView data) override {
    return check(EVP_DigestUpdate(context_.get(), data.data(), data.size()));
  }
  Status finish(std::uint8_t* value) override {
    return check(EVP_DigestFinal_ex(context_.get(), value, nullptr));
  }

 private:
  const EVP_MD* algorithm_;
  DigestContext context_{allocated(EVP_MD_CTX_new())};
};

constexpr CK_ULONG kNone = CK_UNAVAILABLE_INFORMATION;

constexpr auto kHashes = std::to_array<Hash>({
    {CKM_MD5, kNone, kNone, kNone, "MD5", 16, Md5::make},
    {CKM_SHA_1, CKG_MGF1_SHA1, CKD_SHA1_KDF, CKP_PKCS5_PBKD2_HMAC_SHA1, "SHA1", 20, Sha1::make},
    {CKM_SHA224, CKG_MGF1_SHA224, CKD_SHA224_KDF, CKP_PKCS5_PBKD2_HMAC_SHA224, "SHA224", 28,
     Sha224::make},
    {CKM_SHA256, CKG_MGF1_SHA256, CKD_SHA256_KDF, CKP_PKCS5_PBKD2_HMAC_SHA256, "SHA256", 32,
     Sha256::make},
    {CKM_SHA384, CKG_MGF1_SHA384, CKD_SHA384_KDF, CKP_PKCS5_PBKD2_HMAC_SHA384, "SHA384", 48,
     Sha384::make},
    {CKM_SHA512, CKG_MGF1_SHA512, CKD_SHA512_KDF, CKP_PKCS5_PBKD2_HMAC_SHA512, "SHA512", 64,
     Sha512::make},
    {CKM_SHA512_224, kNone, kNone, CKP_PKCS5_PBKD2_HMAC_SHA512_224, "SHA512-224", 28,
     EvpHasher::make},
    {CKM_SHA512_256, kNone, kNone, CKP_PKCS5_PBKD2_HMAC_SHA512_256, "SHA512-256", 32,
     EvpHasher::make},
    {CKM_SHA3_224, CKG_MGF1_SHA3_224, CKD_SHA3_224_KDF, kNone, "SHA3-224", 28, EvpHasher::make},
    {CKM_SHA3_256, CKG_MGF1_SHA3_256, CKD_SHA3_256_KDF, kNone, "SHA3-256", 32, EvpHasher::make},
    {CKM_SHA3_384, CKG_MGF1_SHA3_384, CKD_SHA3_384_KDF, kNone, "SHA3-384", 48, EvpHasher::make},
    {CKM_SHA3_512, CKG_MGF1_SHA3_512, CKD_SHA3_512_KDF, kNone, "SHA3-512", 64, EvpHasher::make},
});

}  // namespace

const EVP_MD* Hash::algorithm() const {
  static const auto kFetched = [] {
    std::array<const EVP_MD*, kHashes.size()> fetched{};
    std::ranges::transform(kHashes, fetched.begin(), [](const Hash& hash) {
      return allocated(EVP_MD_fetch(nullptr, hash.name, nullptr));
    });
    return fetched;
  }();
  return kFetched[this - kHashes.data()];
}

Result<HashValue> Hash::of(ByteView data) const {
  const auto running = hasher();
  HashValue value{};
  P11EMU_TRY(running->restart());
  P11EMU_TRY(running->update(data));
  P11EMU_TRY(running->finish(value.data()));
  return value;
}

std::span<const Hash> all_hashes() { return kHashes; }

const Hash* find_hash(CK_ULONG value, CK_ULONG Hash::*column) {
  const auto* found = std::ranges::find(kHashes, value, column);
  return value == kNone || found == kHashes.end() ? nullptr : found;
}

Result<const Hash*> hash_parameter(CK_ULONG value, CK_ULONG Hash::*column) {
  const Hash* hash = find_hash(value, column);
  P11EMU_TRY(require(hash != nullptr, CKR_MECHANISM_PARAM_INVALID));
  return hash;
}

}  // namespace p11emu::token
