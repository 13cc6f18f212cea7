// Objects of every kind that SoftHSM2 has, made in every way that it has.
#pragma once

#include <string>
#include <vector>

#include "tests/support/client.h"

namespace p11emu::test {

// The template of a token object.
Attributes stored_as(const std::string& label, bool is_private, Attributes attributes);
Attributes aes_value();

// A private and a public one of each. The public one's label ends in ", public".
void add_collection(const Client& client);

// What its keys that never show their values compute, where that is always the same.
std::vector<Bytes> results_of_hidden_keys(const Client& client);

}  // namespace p11emu::test
