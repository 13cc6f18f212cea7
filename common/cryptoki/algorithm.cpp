#include "common/cryptoki/algorithm.h"

#include <algorithm>
#include <array>
#include <string>

#include "common/cryptoki/parameter_sets.h"
#include "common/text/text.h"

namespace p11emu {
namespace {

using algorithm_table::index_of;
using algorithm_table::kCatalogue;

// SLH-DSA has the most.
constexpr std::size_t kMostParameterSets = 12;

// What the names say of each row, found once, since pricing a call asks.
struct Kinship {
  std::uint8_t broader = 0;
  const ParameterSet* set = nullptr;
  // The rows of its parameter sets, by their numbers. 0 where it has none.
  std::array<std::uint8_t, kMostParameterSets + 1> by_set{};
};

const Kinship& kinship_of(std::size_t index) {
  static const auto kAll = [] {
    std::array<Kinship, kCatalogue.size()> all{};
    for (std::size_t row = 1; row < all.size(); ++row) {
      all[row].broader = static_cast<std::uint8_t>(index_of(kCatalogue[row].broader));
    }
    for (const ParameterSet& set : parameter_sets()) {
      const std::string start = lower_case(set.name);
      for (std::size_t row = 0; row < all.size(); ++row) {
        all[row].set = kCatalogue[row].name.starts_with(start) ? &set : all[row].set;
      }
    }
    for (std::size_t row = 0; row < all.size(); ++row) {
      if (const ParameterSet* set = all[row].set) {
        std::uint8_t& first = all[all[row].broader].by_set.at(set->number);
        first = first != 0 ? first : static_cast<std::uint8_t>(row);
      }
    }
    return all;
  }();
  return kAll[index];
}

}  // namespace

std::optional<Algorithm> Algorithm::find(std::string_view name) {
  if (const std::size_t index = index_of(name); index < kCatalogue.size()) {
    return Algorithm(index);
  }
  const std::string letters = without_separators(name);
  for (const Algorithm algorithm : all()) {
    if (without_separators(algorithm.name()) == letters) {
      return algorithm;
    }
  }
  return std::nullopt;
}

std::vector<Algorithm> Algorithm::all() {
  std::vector<Algorithm> algorithms;
  for (std::size_t index = 0; index < kCatalogue.size(); ++index) {
    algorithms.push_back(Algorithm(index));
  }
  return algorithms;
}

std::string_view Algorithm::name() const { return kCatalogue[index_].name; }

Family Algorithm::family() const { return kCatalogue[index_].family; }

std::vector<Algorithm> Algorithm::lookup_order() const {
  std::vector<Algorithm> order = {*this};
  // An HMAC costs as its hash, unless a profile names HMACs.
  if (name().starts_with("hmac-")) {
    order.push_back("hmac");
  }
  if (const ParameterSet* set = parameter_set();
      set != nullptr && name().size() > set->name.size()) {
    order.push_back(Algorithm(index_of(name().substr(0, set->name.size()))));
  }
  for (std::size_t index = index_; index != 0;) {
    index = kinship_of(index).broader;
    order.push_back(Algorithm(index));
  }
  return order;
}

bool Algorithm::is_a(Algorithm broader) const {
  return std::ranges::count(lookup_order(), broader) > 0;
}

Algorithm Algorithm::with_key_bits(std::uint32_t bits) const {
  const auto found = std::ranges::find_if(kCatalogue, [&](const algorithm_table::Entry& entry) {
    return entry.family == Family::kCipher && entry.bits == bits && bits != 0 &&
           entry.broader == name();
  });
  return found == kCatalogue.end() ? *this : Algorithm(found - kCatalogue.begin());
}

std::uint32_t Algorithm::key_bits() const {
  return family() == Family::kCipher ? kCatalogue[index_].bits : 0;
}

Algorithm Algorithm::with_parameter_set(std::uint64_t number) const {
  const auto& rows = kinship_of(index_).by_set;
  return number < rows.size() && rows[number] != 0 ? Algorithm(std::size_t{rows[number]}) : *this;
}

const ParameterSet* Algorithm::parameter_set() const { return kinship_of(index_).set; }

Algorithm Algorithm::for_any_key() const {
  return key_bits() != 0 || parameter_set() != nullptr ? Algorithm(kinship_of(index_).broader)
                                                       : *this;
}

ByteCount Algorithm::digest_size() const {
  return ByteCount(family() == Family::kCipher ? 0 : kCatalogue[index_].bits / 8);
}

int Algorithm::key_size_exponent() const { return kCatalogue[index_].key_size_exponent; }

}  // namespace p11emu
