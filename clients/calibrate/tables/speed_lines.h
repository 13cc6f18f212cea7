// The lines of `openssl speed`, out of whatever they were pasted into.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/calibrate/tables/algorithm_names.h"

namespace p11emu::clients {

using Words = std::span<const std::string_view>;

// In lower case, without the marks of quoted mail, and joined again where a mailer broke them.
std::vector<std::string> speed_lines(std::string_view text);

// The number in "3.00s" or "159.16k".
std::optional<double> number_before(std::string_view suffix, std::string_view word);

// The operation that words such as "2048 bits private rsa's" or "256 bit ecdsa (nistp256)" name.
// Where they name none of the two, `second` chooses verifying over signing.
std::optional<NamedAlgorithm> public_key_operation_in(Words words, bool second = false);

}  // namespace p11emu::clients
