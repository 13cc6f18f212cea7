#include "clients/measure/steps/step.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "clients/cli/command.h"
#include "common/cryptoki/mechanisms.h"
#include "common/cryptoki/parameter_sets.h"
#include "common/text/text.h"
#include "emulator/breakdown.h"
#include "emulator/config/unknown_algorithm.h"

namespace p11emu::clients {
namespace {

using enum Action;

bool is_most_used(const ParameterSet& set) {
  return set.name == "ML-DSA-65" || set.name == "ML-KEM-768" || set.name == "SLH-DSA-SHA2-128s";
}

std::uint64_t in_whole_blocks(ByteCount size, Algorithm algorithm) {
  const bool has_blocks = algorithm.family() == Family::kCipher && !algorithm.is_a("aes-ctr") &&
                          !algorithm.is_a("aes-gcm") && !algorithm.is_a("chacha20");
  const std::uint64_t block = !has_blocks ? 1 : algorithm.is_a("aes") ? 16 : 8;
  return (size.count() + block - 1) / block * block;
}

Action usual_action(Algorithm algorithm) {
  switch (algorithm.family()) {
    case Family::kCipher:
      return algorithm.is_a("aes-wrap") ? kWrap : kEncrypt;
    case Family::kMac:
      return kMac;
    case Family::kRandom:
      return kRandom;
    case Family::kPublicKey:
      break;
    case Family::kDigest:
      return kDigest;
    case Family::kOther:
      return algorithm == "secret-keygen" ? kGenerate : algorithm == "hkdf" ? kDerive : kDigest;
  }
  if (algorithm == "dh" || algorithm == "ecdh") {
    return kAgree;
  }
  if (algorithm.name().ends_with("-keygen")) {
    return kGenerate;
  }
  const bool is_public =
      algorithms_of(mechanism_of(algorithm)).with_public_key == algorithm.for_any_key();
  if (algorithm.is_a("ml-kem")) {
    return is_public ? kEncapsulate : kDecapsulate;
  }
  return is_public ? kVerify : kSign;
}

// "sha256, sha1". One parameter set stands for the others of its algorithm.
std::string names_of(const Algorithms& algorithms) {
  std::vector<std::string_view> names;
  for (const Algorithm algorithm : algorithms) {
    if (const ParameterSet* set = algorithm.parameter_set(); set == nullptr || is_most_used(*set)) {
      names.push_back(algorithm.name());
    }
  }
  return fmt::format(
      "{}{}", fmt::join(names, ", "),
      names.size() < algorithms.size() ? ", and their like for other parameter sets" : "");
}

}  // namespace

std::string Step::name() const {
  return second ? fmt::format("{}+{}", algorithm.name(), second->name())
                : std::string(algorithm.name());
}

ByteCount Step::input_size() const { return ByteCount(in_whole_blocks(bytes, algorithm)); }

bool Step::makes_key() const {
  return action == kGenerate || action == kAgree || action == kUnwrap || action == kDerive ||
         action == kEncapsulate || action == kDecapsulate;
}

bool Step::is_multi_part() const {
  return updates != 0 || action == kDigestAndEncrypt || (action == kDecrypt && !header.empty());
}

std::vector<std::pair<std::size_t, std::size_t>> Step::parts() const {
  const std::size_t size = input_size().count();
  const std::size_t block = in_whole_blocks(1_B, algorithm);
  const std::size_t first =
      action == kDecrypt ? std::min(size, in_whole_blocks(header, algorithm)) : 0;
  std::vector<std::pair<std::size_t, std::size_t>> all;
  if (first != 0) {
    all.emplace_back(0, first);
  }
  const std::uint64_t count = std::max<std::uint64_t>(updates, 1);
  for (std::size_t done = 1, start = first; done <= count; ++done) {
    const std::size_t end = first + ((size - first) * done / count + block - 1) / block * block;
    all.emplace_back(start, end - start);
    start = end;
  }
  return all;
}

Step step_of(Algorithm algorithm, ByteCount bytes, std::uint32_t key_bits) {
  return step_of(usual_action(algorithm), algorithm, bytes, key_bits);
}

Step step_of(Action action, Algorithm algorithm, ByteCount bytes, std::uint32_t key_bits) {
  Step step{.action = action, .algorithm = algorithm, .bytes = bytes};
  if (step.uses_key_pair() && algorithm.parameter_set() == nullptr) {
    step.key_bits = key_bits == 0 ? usual_key_bits(algorithm) : key_bits;
  }
  return step;
}

Performance repeated(Performance once, std::uint64_t times) {
  if (times == 1) {
    return once;
  }
  return [once = std::move(once), times] {
    for (std::uint64_t done = 0; done < times; ++done) {
      once();
    }
  };
}

Algorithms bulk_algorithms() {
  return {"sha256",      "sha1",        "md5",         "sha224",      "sha384",      "sha512",
          "aes-128-cbc", "des3-cbc",    "aes-192-cbc", "aes-256-cbc", "aes-128-ecb", "aes-192-ecb",
          "aes-256-ecb", "des3-ecb",    "aes-128-ctr", "aes-192-ctr", "aes-256-ctr", "aes-128-gcm",
          "aes-192-gcm", "aes-256-gcm", "des-cbc",     "hmac-sha256", "hmac-sha1",   "hmac-md5",
          "hmac-sha224", "hmac-sha384", "hmac-sha512"};
}

Algorithms bulk_algorithms(Family family) {
  Algorithms all = bulk_algorithms();
  std::erase_if(all, [&](Algorithm each) { return each.family() != family; });
  return all;
}

Algorithms post_quantum_algorithms() {
  Algorithms all;
  for (const ParameterSet& set : parameter_sets()) {
    for (const char* operation : {"sign", "verify", "decapsulate", "encapsulate", "keygen"}) {
      if (const auto found = Algorithm::find(lower_case(set.name) + "-" + operation)) {
        all.push_back(*found);
      }
    }
  }
  std::ranges::stable_partition(all,
                                [](Algorithm each) { return is_most_used(*each.parameter_set()); });
  return all;
}

Algorithms bulk_and_public_key_algorithms() {
  Algorithms all = bulk_algorithms();
  all.insert(all.end(), {"rsa-private", "rsa-public", "ecdsa-sign", "ecdsa-verify"});
  std::ranges::copy_if(post_quantum_algorithms(), std::back_inserter(all),
                       [](Algorithm each) { return usual_action(each) != kGenerate; });
  return all;
}

std::optional<Algorithm> find_among(const Algorithms& choices, std::string_view name) {
  const auto wanted = Algorithm::find(name);
  const auto found =
      std::ranges::find_if(choices, [&](Algorithm each) { return wanted && each.is_a(*wanted); });
  return found == choices.end() ? std::nullopt : std::optional(*found);
}

Algorithm choose_among(const Algorithms& choices, std::string_view name) {
  if (const auto found = find_among(choices, name)) {
    return *found;
  }
  throw UsageError(why_not_among(choices, name));
}

std::string why_not_among(const Algorithms& choices, std::string_view name) {
  if (Algorithm::find(name)) {
    return fmt::format("cannot measure {} here; choose from {}", in_quotes(name),
                       names_of(choices));
  }
  return unknown_algorithm(name, choices);
}

CK_MECHANISM_TYPE mechanism_of(Algorithm algorithm) {
  const Algorithm general = algorithm.for_any_key();
  // The catalogue has the plainest first, but few devices offer RSA without padding.
  for (const MechanismAlgorithms& row : known_mechanisms()) {
    if (row.mechanism != CKM_RSA_X_509 &&
        (row.algorithm == general || row.with_public_key == general)) {
      return row.mechanism;
    }
  }
  throw std::logic_error(fmt::format("no mechanism computes {}", algorithm.name()));
}

CK_KEY_TYPE key_type_for(Algorithm algorithm) {
  for (const auto& [start, type] :
       {std::pair<std::string_view, CK_KEY_TYPE>("aes-xts", CKK_AES_XTS),
        {"aes", CKK_AES},
        {"secret", CKK_AES},
        {"chacha20", CKK_CHACHA20},
        {"poly1305", CKK_POLY1305},
        {"eddsa", CKK_EC_EDWARDS},
        {"ec-edwards", CKK_EC_EDWARDS},
        {"des3", CKK_DES3},
        {"des", CKK_DES},
        {"rsa", CKK_RSA},
        {"ec", CKK_EC},
        {"dsa", CKK_DSA},
        {"dh", CKK_DH},
        {"ml-kem", CKK_ML_KEM},
        {"ml-dsa", CKK_ML_DSA},
        {"slh-dsa", CKK_SLH_DSA}}) {
    if (algorithm.name().starts_with(start)) {
      return type;
    }
  }
  return CKK_GENERIC_SECRET;
}

}  // namespace p11emu::clients
