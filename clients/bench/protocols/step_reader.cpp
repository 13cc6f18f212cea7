#include "clients/bench/protocols/step_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "clients/module/keys/key_sizes.h"
#include "common/cryptoki/parameter_sets.h"
#include "common/text/text.h"

namespace p11emu::clients {
namespace {

using enum Action;

constexpr ByteCount kLongestTotal = 1024_B * 1024 * 1024 * 1024;
constexpr ByteCount kLongestHeader = 1024_B;
constexpr std::uint64_t kMostTimes = 1'000'000;
constexpr std::uint64_t kMostInBatch = 100'000;
// What PKCS#1 padding takes of the modulus.
constexpr std::uint64_t kRsaPaddingBytes = 11;
constexpr std::uint64_t kLongestHash = 64;

}  // namespace

std::optional<Algorithm> pair_algorithm(Action action, std::string_view kind) {
  if (const ParameterSet* set = find_parameter_set(kind)) {
    for (const Algorithm algorithm : post_quantum_algorithms()) {
      if (algorithm.parameter_set() == set && step_of(algorithm, {}).action == action) {
        return algorithm;
      }
    }
  }
  const std::map<std::pair<Action, std::string_view>, Algorithm> algorithms = {
      {{kEncrypt, "rsa"}, Algorithm("rsa-public")},
      {{kDecrypt, "rsa"}, Algorithm("rsa-private")},
      {{kSign, "rsa"}, Algorithm("rsa-private")},
      {{kVerify, "rsa"}, Algorithm("rsa-public")},
      {{kSign, "dsa"}, Algorithm("dsa-sign")},
      {{kVerify, "dsa"}, Algorithm("dsa-verify")},
      {{kSign, "ecdsa"}, Algorithm("ecdsa-sign")},
      {{kVerify, "ecdsa"}, Algorithm("ecdsa-verify")},
      {{kGenerate, "dh"}, Algorithm("dh-keygen")},
      {{kAgree, "dh"}, Algorithm("dh")},
      {{kGenerate, "ecdh"}, Algorithm("ec-keygen")},
      {{kAgree, "ecdh"}, Algorithm("ecdh")}};
  const auto found = algorithms.find({action, kind});
  return found == algorithms.end() ? std::nullopt : std::optional(found->second);
}

StepReader::StepReader(const TomlValue& table, const Parameters& values)
    : table_(table), values_(values), members_(table.members()) {
  if (included() != nullptr) {
    allow_only({"workload", "bytes", "each", "times"});
  } else {
    // Before anything is missed: a missing key is often a mistyped one.
    allow_only({"do", "algorithm", "mac", "hash", "key_bits", "bytes", "each", "times", "offset",
                "updates", "header", "batch", "workload"});
  }
}

std::vector<StepReader::Portion> StepReader::portions() const {
  const std::uint64_t times = count("times", kMostTimes).value_or(1);
  const std::optional<ByteCount> total = size("bytes", kLongestTotal);
  const std::optional<ByteCount> each = size("each", kLongestTotal);
  if (!each) {
    return {{total, times}};
  }
  if (!total || each->empty()) {
    required("each").fail("expected a size above zero, beside `bytes`");
  }
  std::vector<Portion> portions = {{each, total->count() / each->count() * times}};
  if (const ByteCount rest(total->count() % each->count()); !rest.empty() || total->empty()) {
    portions.push_back({rest, times});
  }
  std::erase_if(portions, [](const Portion& portion) { return portion.times == 0; });
  return portions;
}

Step StepReader::step(std::optional<ByteCount> bytes) const {
  Step step{.action = action()};
  step.algorithm = step.action == kRandom
                       ? Algorithm("random")
                       : pair_algorithm(step.action, lower_case(text(required("algorithm"))))
                             .value_or(Algorithm());
  const bool takes_input = !step.makes_key();
  if (!bytes && !step.uses_key_pair() && takes_input) {
    table_.fail("expected the key `bytes` in this step");
  }
  step.bytes = bytes.value_or(takes_input ? kSignedBytes : ByteCount());
  if (step.bytes > kLargestSize) {
    refuse("bytes",
           fmt::format("expected at most {} in one operation; a file can split more with `each`",
                       to_text(kLargestSize)));
  }
  if (step.uses_key_pair()) {
    read_pair_step(step);
  } else if (step.action == kRandom) {
    allow_only({"do", "bytes", "each", "times"});
  } else {
    read_bulk_step(step);
  }
  return step;
}

void StepReader::read_pair_step(Step& step) const {
  if (step.algorithm.parameter_set() != nullptr) {
    // Such a key has no size, and signs a message of any length.
    step.makes_key() ? allow_only({"do", "algorithm", "times"})
                     : allow_only({"do", "algorithm", "bytes", "times"});
    return;
  }
  allow_only({"do", "algorithm", "key_bits", "bytes", "times"});
  const CK_KEY_TYPE type = key_type_for(step.algorithm);
  step.key_bits = static_cast<std::uint32_t>(
      count("key_bits", UINT32_MAX).value_or(type == CKK_EC ? 256 : 2048));
  if (const auto problem = wrong_key_size(type, step.key_bits)) {
    refuse("key_bits", *problem);
  }
  const std::uint64_t most = type == CKK_RSA ? step.key_bits / 8 - kRsaPaddingBytes : kLongestHash;
  if (find("bytes") != nullptr && (step.bytes.empty() || step.bytes.count() > most)) {
    required("bytes").fail(
        fmt::format("expected 1 to {} bytes for this key: hash them first", most));
  }
}

void StepReader::read_bulk_step(Step& step) const {
  const Action does = step.action;
  if (does == kSign || does == kVerify || step.makes_key()) {
    required("algorithm")
        .fail(fmt::format("expected {}, found {}",
                          does == kSign || does == kVerify
                              ? "rsa, dsa, ecdsa, or a parameter set such as ml-dsa-65"
                          : does == kGenerate ? "dh, ecdh, or a parameter set such as ml-kem-768"
                          : does == kAgree    ? "dh or ecdh"
                                              : "ml-kem-512, ml-kem-768 or ml-kem-1024",
                          in_quotes(text(required("algorithm")))));
  }
  step.algorithm = bulk("algorithm", does == kDigest ? Family::kDigest
                                     : does == kMac  ? Family::kMac
                                                     : Family::kCipher);
  if (does == kEncryptThenMac) {
    allow_only({"do", "algorithm", "mac", "bytes", "each", "times", "offset", "header", "batch"});
    step.second = bulk("mac", Family::kMac);
  } else if (does == kDigestAndEncrypt) {
    allow_only({"do", "algorithm", "hash", "bytes", "each", "times", "offset", "updates"});
    step.second = bulk("hash", Family::kDigest);
  } else if (does == kDecrypt) {
    allow_only(
        {"do", "algorithm", "bytes", "each", "times", "offset", "updates", "batch", "header"});
  } else {
    allow_only({"do", "algorithm", "bytes", "each", "times", "offset", "updates", "batch"});
  }
  step.header = size("header", kLongestHeader).value_or(ByteCount());
  step.offset = size("offset", kFurthestOffset).value_or(ByteCount());
  step.updates = count("updates", kMostTimes).value_or(0);
  step.batch = count("batch", kMostInBatch).value_or(0);
  if (step.batch != 0 && step.is_multi_part()) {
    required("batch").fail("a batch holds whole operations: leave out `updates` and `header`");
  }
}

Action StepReader::action() const {
  return static_cast<Action>(required("do").choice(
      {"encrypt", "decrypt", "digest", "mac", "sign", "verify", "generate", "agree", "random",
       "encrypt-then-mac", "digest-and-encrypt", "encapsulate", "decapsulate"}));
}

std::string StepReader::text(const TomlValue& value) const {
  return substitute(value, value.text_or_number());
}

const TomlValue* StepReader::find(std::string_view key) const {
  const auto found =
      std::ranges::find(members_, key, [](const TomlValue& each) { return canonical(each.key()); });
  return found == members_.end() ? nullptr : &*found;
}

const TomlValue& StepReader::required(std::string_view key) const {
  const TomlValue* value = find(key);
  if (value == nullptr) {
    table_.fail(fmt::format("expected the key `{}` in this step", key));
  }
  return *value;
}

void StepReader::refuse(std::string_view key, const std::string& problem) const {
  const TomlValue& value = required(key);
  const std::string written(trimmed(value.text_or_number()));
  value.fail(written.starts_with('$')
                 ? fmt::format("{} (it is {}, which --set changes)", problem, written)
                 : problem);
}

std::string StepReader::substitute(const TomlValue& place, std::string_view term) const {
  term = trimmed(term);
  if (!term.starts_with('$')) {
    return std::string(term);
  }
  const auto found = values_.find(canonical(term.substr(1)));
  if (found == values_.end()) {
    place.fail(fmt::format("{} is not among the [parameters]", in_quotes(term)));
  }
  return found->second;
}

std::optional<ByteCount> StepReader::size(std::string_view key, ByteCount most) const {
  const TomlValue* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  ByteCount sum;
  for (const std::string& term : split(value->text_or_number(), "+")) {
    try {
      sum = sum + std::min(parse_size(substitute(*value, term)), most + 1_B);
    } catch (const BadQuantity& bad) {
      value->fail(bad.what());
    }
    if (sum > most) {
      value->fail(fmt::format("expected at most {}", to_text(most)));
    }
  }
  return sum;
}

std::optional<std::uint64_t> StepReader::count(std::string_view key, std::uint64_t most) const {
  const TomlValue* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  const std::string digits = text(*value);
  const char* end = digits.data() + digits.size();
  std::uint64_t number = 0;
  if (std::from_chars(digits.data(), end, number).ptr != end || number < 1 || number > most) {
    value->fail(
        fmt::format("expected a whole number from 1 to {}, found {}", most, in_quotes(digits)));
  }
  return number;
}

Algorithm StepReader::bulk(std::string_view key, Family family) const {
  const std::string name = text(required(key));
  const std::optional<Algorithm> algorithm = find_among(bulk_algorithms(), name);
  if (!algorithm || algorithm->family() != family) {
    refuse(key, why_not_among(bulk_algorithms(family), name));
  }
  return *algorithm;
}

void StepReader::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const TomlValue& member : members_) {
    if (std::ranges::count(keys, canonical(member.key())) == 0) {
      member.fail(fmt::format("not a key of this step; expected one of {}", fmt::join(keys, ", ")));
    }
  }
}

}  // namespace p11emu::clients
