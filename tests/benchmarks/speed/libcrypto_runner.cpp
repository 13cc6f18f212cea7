// The baseline: EVP at its best. Algorithms are fetched, keys scheduled and contexts set up once.
#include <openssl/evp.h>

#include "tests/benchmarks/speed/job.h"

namespace p11emu::test {
namespace {

void expect(bool success) {
  if (!success) {
    throw std::runtime_error("libcrypto could not be set up");
  }
}

Runner digest_runner(const Job& job) {
  const std::shared_ptr<EVP_MD> sha256(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free);
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  expect(EVP_DigestInit_ex2(context.get(), sha256.get(), nullptr) > 0);
  const auto update = [context, bytes = job.bytes](Buffers& buffers) {
    return EVP_DigestUpdate(context.get(), buffers.in.data(), bytes) > 0;
  };
  if (job.task == Task::kDigestUpdate) {
    return repeating(update);
  }
  return repeating([=](Buffers& buffers) {
    return EVP_DigestInit_ex2(context.get(), nullptr, nullptr) > 0 && update(buffers) &&
           EVP_DigestFinal_ex(context.get(), buffers.out.data(), nullptr) > 0;
  });
}

// Whole blocks without padding leave EVP_EncryptFinal nothing to do, so it is spared.
Runner cipher_runner(const Job& job) {
  const std::shared_ptr<EVP_CIPHER> aes(EVP_CIPHER_fetch(nullptr, "AES-128-CBC", nullptr),
                                        EVP_CIPHER_free);
  const std::shared_ptr<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  expect(EVP_EncryptInit_ex2(context.get(), aes.get(), kAesKey.data(), nullptr, nullptr) > 0);
  return repeating([context, bytes = static_cast<int>(job.bytes)](Buffers& buffers) {
    int size = 0;
    return EVP_EncryptInit_ex2(context.get(), nullptr, nullptr, kIv.data(), nullptr) > 0 &&
           EVP_EncryptUpdate(context.get(), buffers.out.data(), &size, buffers.in.data(), bytes) >
               0;
  });
}

Runner signing_runner(const Job& job) {
  const std::shared_ptr<EVP_PKEY> key(
      job.task == Task::kRsaSign ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048})
                                 : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
      EVP_PKEY_free);
  const std::shared_ptr<EVP_PKEY_CTX> context(
      EVP_PKEY_CTX_new_from_pkey(nullptr, key.get(), nullptr), EVP_PKEY_CTX_free);
  expect(EVP_PKEY_sign_init(context.get()) > 0);
  return repeating([context, bytes = job.bytes](Buffers& buffers) {
    std::size_t size = buffers.out.size();
    return EVP_PKEY_sign(context.get(), buffers.out.data(), &size, buffers.in.data(), bytes) > 0;
  });
}

}  // namespace

Runner libcrypto_runner(const Job& job) {
  if (job.task == Task::kDigest || job.task == Task::kDigestUpdate) {
    return digest_runner(job);
  }
  return job.task == Task::kEncrypt ? cipher_runner(job) : signing_runner(job);
}

}  // namespace p11emu::test
