#define OPENSSL_SUPPRESS_DEPRECATED
#include "provider/token/crypto/deprecated/savable_hasher.h"

#include <openssl/md5.h>
#include <openssl/sha.h>

#include <cstring>

#include "common/cryptoki/bytes.h"

namespace p11emu::token {
namespace {

// Over a context that is a plain structure: it needs no allocation and can be saved.
template <class Context, std::size_t kBlockSize, auto Init, auto Update, auto Final>
class PlainHasher final : public Hasher {
 public:
  using Hasher::Hasher;
  ~PlainHasher() override { explicit_bzero(&context_, sizeof context_); }

  Status restart() override { return check(Init(&context_)); }
  Status update(ByteView data) override {
    return check(Update(&context_, data.data(), data.size()));
  }
  Status finish(std::uint8_t* value) override { return check(Final(value, &context_)); }

  [[nodiscard]] ByteView state() const override { return memory_of(context_); }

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

}  // namespace

std::unique_ptr<Hasher> savable_hasher(const Hash& hash) {
  switch (hash.mechanism) {
    case CKM_MD5:
      return std::make_unique<Md5>(hash.size);
    case CKM_SHA_1:
      return std::make_unique<Sha1>(hash.size);
    case CKM_SHA224:
      return std::make_unique<Sha224>(hash.size);
    case CKM_SHA256:
      return std::make_unique<Sha256>(hash.size);
    case CKM_SHA384:
      return std::make_unique<Sha384>(hash.size);
    case CKM_SHA512:
      return std::make_unique<Sha512>(hash.size);
    default:
      return nullptr;
  }
}

}  // namespace p11emu::token
