// What the module does not offer at all.
#include <algorithm>
#include <array>

#include "clients/calibrate/probing/workshop.h"
#include "clients/module/module_error.h"
#include "provider/cryptoki/algorithms.h"
#include "provider/cryptoki/lists.h"

namespace p11emu::clients {
namespace {

// Also if it is only a part, as the hash of a signature or of an HMAC is.
bool computes(CK_MECHANISM_TYPE mechanism, Algorithm wanted) {
  const auto [type, algorithm, with_public_key, hash] = algorithms_of(mechanism);
  return std::ranges::any_of(std::array{algorithm, with_public_key, hash}, [&](auto name) {
    const Algorithm part = Algorithm::find(name).value_or(Algorithm());
    return std::ranges::count(part.with_key_bits(wanted.key_bits()).lookup_order(), wanted) > 0;
  });
}

}  // namespace

std::vector<Algorithm> unlisted_among(const Workshop& shop, std::vector<Algorithm> algorithms) {
  std::vector<CK_MECHANISM_TYPE> listed;
  check("C_GetMechanismList", read_list(listed, [&](CK_MECHANISM_TYPE* data, CK_ULONG& count) {
          return shop.connection.module()->C_GetMechanismList(shop.connection.token().slot, data,
                                                              &count);
        }));
  std::erase_if(algorithms, [&](Algorithm algorithm) {
    return std::ranges::any_of(listed, [&](auto each) { return computes(each, algorithm); });
  });
  return algorithms;
}

}  // namespace p11emu::clients
