// The token's keys that --key does not name, but that would let more be measured.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "clients/calibrate/timing/workshop.h"

namespace p11emu::clients {
namespace {

constexpr std::size_t kMostKeysRead = 100;
constexpr std::size_t kMostKeysListed = 8;
constexpr std::size_t kCallsToDescribeKey = 2;

bool knows_token_keys(const Workshop& shop, Algorithm algorithm) {
  return std::ranges::any_of(shop.entered, [&](const Entered& each) {
    return each.step.algorithm == algorithm && (each.uses_token_key || each.with_token_key);
  });
}

bool is_measured(const Workshop& shop, const Step& step) {
  return shop.has_samples(step.algorithm, step.key_bits) ||
         std::ranges::count(shop.entered, step, &Entered::step) != 0;
}

}  // namespace

void list_useful_keys(Workshop& shop, const Algorithms& algorithms, const Budget& budget) {
  const Keys& keys = shop.bench.keys();
  const Session& session = keys.session();
  // Each is filled by the first key that can.
  std::set<Step> gaps;
  Algorithms offered = algorithms;
  std::erase_if(offered, [&](Algorithm each) { return !shop.wants(mechanism_of(each)); });
  shop.attempt("which of the token's keys would let more be measured", [&] {
    if (!shop.allows_new_calls(kCallsToDescribeKey)) {
      return false;
    }
    for (const CK_OBJECT_HANDLE handle : stored_keys(session, kMostKeysRead)) {
      if (!budget.allows({}) || !shop.allows_new_calls(kCallsToDescribeKey) ||
          shop.found.useful_keys.size() == kMostKeysListed) {
        break;
      }
      if (std::ranges::count(keys.all_named(), handle, &DeviceKey::handle) != 0) {
        continue;
      }
      const DeviceKey key = describe_key(session, handle);
      std::vector<std::string> gains;
      for (const Algorithm algorithm : offered) {
        const auto step = step_with(key, algorithm);
        if (step && !(is_measured(shop, *step) && knows_token_keys(shop, algorithm)) &&
            (key.bits != 0 || key.set != nullptr || !step->uses_key_pair()) &&
            gaps.insert(*step).second) {
          gains.push_back(subject_of(*step) + (is_measured(shop, *step) ? " on a token key" : ""));
        }
      }
      if (const std::string uri = gains.empty() ? "" : uri_of(session, handle); !uri.empty()) {
        shop.found.useful_keys.push_back(uri);
        shop.note(fmt::format("With --key '{}', this could be measured too: {}.", uri,
                              fmt::join(gains, ", ")));
      }
    }
    return true;
  });
}

}  // namespace p11emu::clients
