#include "clients/explain/one_operation.h"

#include <fmt/format.h>

#include "clients/cli/option_values.h"
#include "clients/measure/steps/step.h"
#include "clients/module/keys/key_sizes.h"
#include "common/text/quantity.h"
#include "emulator/breakdown.h"
#include "emulator/config/unknown_algorithm.h"

namespace p11emu::clients {
namespace {

// What a public-key operation is usually given: a SHA-256 hash.
constexpr ByteCount kUsualHash = 32_B;

Algorithm parse_algorithm(const std::string& name) {
  if (const auto algorithm = Algorithm::find(name)) {
    // Only one operation of one parameter set has a time and a size.
    return algorithm->is_a("post-quantum") ? choose_among(post_quantum_algorithms(), name)
                                           : *algorithm;
  }
  throw UsageError(unknown_algorithm(name));
}

}  // namespace

std::vector<Option> OneOperation::options(bool is_required) {
  using Text = const std::string&;
  return {{"--algorithm", "NAME",
           "The kind of work, such as sha256, aes-128-cbc, ecdsa-sign or rsa-private; 'p11emu "
           "profiles --algorithms' lists them all",
           [this](Text name) { algorithm = parse_algorithm(name); }, is_required},
          {"--bytes", "SIZE", "The size of the input (default for a public-key algorithm: 32)",
           [this](Text size) { bytes = parse_size(size); }},
          {"--key-bits", "BITS", "The size of the key (default: 2048, or 256 for a curve)",
           [this](Text bits) {
             key_bits = static_cast<std::uint32_t>(parse_count(bits, 1, kMostKeyBits));
           }}};
}

std::vector<Call> OneOperation::calls() const {
  const Family family = algorithm->family();
  if (family != Family::kPublicKey && family != Family::kOther && !bytes) {
    throw UsageError(fmt::format("--bytes is required for {}", algorithm->name()));
  }
  if (key_bits != 0 && algorithm->key_bits() != 0 && key_bits != algorithm->key_bits()) {
    throw UsageError(fmt::format("--key-bits: {} has a key of {} bits", algorithm->name(),
                                 algorithm->key_bits()));
  }
  if (key_bits != 0 && algorithm->parameter_set() != nullptr) {
    throw UsageError(fmt::format("--key-bits: {} has a parameter set in place of a key size",
                                 algorithm->name()));
  }
  return single_part_calls(*algorithm, bytes.value_or(kUsualHash), key_bits);
}

}  // namespace p11emu::clients
