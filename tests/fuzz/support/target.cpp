#include "tests/fuzz/support/target.h"

#include <algorithm>

#include "provider/token/objects/attribute_rules.h"

namespace p11emu::test {
namespace {

constexpr std::array kSlowMechanisms = {CKM_RSA_PKCS_KEY_PAIR_GEN, CKM_DSA_PARAMETER_GEN,
                                        CKM_DH_PKCS_PARAMETER_GEN};

Attributes lasting(Attributes attributes) {
  attributes.insert(attributes.end(), {{CKA_PRIVATE, false},
                                       {CKA_MODIFIABLE, false},
                                       {CKA_DESTROYABLE, false},
                                       {CKA_DERIVE, true}});
  return attributes;
}

}  // namespace

Target::Target(std::string_view profile, const std::string& coalesce) {
  if (!profile.empty()) {
    sandbox_.use_profile(profile);
  }
  sandbox_.set("P11EMU_COALESCE", coalesce);
  const Client& client = client_.emplace(build_path("tests/libp11emu_virtual.so"));

  std::vector<CK_MECHANISM_TYPE> types(1000);
  CK_ULONG count = types.size();
  check(client->C_GetMechanismList(client.slot(), types.data(), &count));
  for (const CK_MECHANISM_TYPE type : std::span(types).first(count)) {
    CK_MECHANISM_INFO info{};
    check(client->C_GetMechanismInfo(client.slot(), type, &info));
    if (std::ranges::count(kSlowMechanisms, type) == 0) {
      mechanisms_.emplace_back(type, info.flags);
    }
  }
  make_keys();
}

void Target::make_keys() {
  const auto secret = [&](CK_KEY_TYPE type, std::size_t size) {
    keep(client_->create(lasting(
        {{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, type}, {CKA_VALUE, seeded_bytes(size)}})));
  };
  secret(CKK_AES, 16);
  secret(CKK_GENERIC_SECRET, 48);
  secret(CKK_CHACHA20, 32);
  keep(client_->generate_key(mechanism(CKM_DES_KEY_GEN), lasting({})));
  keep(client_->generate_key(mechanism(CKM_DES3_KEY_GEN), lasting({})));

  const auto pair = [&](CK_MECHANISM_TYPE type, const Attributes& domain) {
    const KeyPair made =
        client_->generate_pair(mechanism(type), lasting(domain), lasting({{CKA_SENSITIVE, false}}));
    keep(made.public_key);
    keep(made.private_key);
  };
  pair(CKM_RSA_PKCS_KEY_PAIR_GEN, {{CKA_MODULUS_BITS, CK_ULONG{512}}});
  pair(CKM_EC_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06082a8648ce3d030107")}});
  pair(CKM_EC_EDWARDS_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06032b6570")}});
  pair(CKM_EC_MONTGOMERY_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06032b656e")}});

  const CK_OBJECT_HANDLE group =
      client_->generate_key(mechanism(CKM_DSA_PARAMETER_GEN), {{CKA_PRIME_BITS, CK_ULONG{512}}});
  const auto part = [&](CK_ATTRIBUTE_TYPE type) {
    return Attribute(type, client_->attribute(group, type));
  };
  pair(CKM_DSA_KEY_PAIR_GEN, {part(CKA_PRIME), part(CKA_SUBPRIME), part(CKA_BASE)});
  pair(CKM_DH_PKCS_KEY_PAIR_GEN, {part(CKA_PRIME), part(CKA_BASE)});
  check(client()->C_DestroyObject(client_->session(), group));
}

void Target::keep(CK_OBJECT_HANDLE key) {
  Attributes& attributes = keys_.emplace_back(Key{key, {{CKA_DERIVE, true}}}).attributes;
  for (const token::AttributeRule& rule : token::attribute_rules()) {
    CK_ATTRIBUTE probe{rule.type, nullptr, 0};
    if (rule.is(token::trait::kRequired | token::trait::kMaterial) &&
        attributes.back().type != rule.type &&
        client()->C_GetAttributeValue(client_->session(), key, &probe, 1) == CKR_OK &&
        probe.ulValueLen > 0) {
      attributes.emplace_back(rule.type, client_->attribute(key, rule.type));
      known_values_.push_back(attributes.back().value);
    }
  }
}

std::vector<CK_MECHANISM_TYPE> Target::mechanisms(CK_FLAGS use) const {
  std::vector<CK_MECHANISM_TYPE> found;
  for (const auto& [type, flags] : mechanisms_) {
    if ((flags & use) != 0) {
      found.push_back(type);
    }
  }
  return found;
}

void Target::tidy() const {
  const CK_RV login = client_->login();
  expect(login == CKR_OK || login == CKR_USER_ALREADY_LOGGED_IN, "the user can still log in");
  for (const CK_OBJECT_HANDLE object : client_->find({{CKA_TOKEN, true}})) {
    check(client()->C_DestroyObject(client_->session(), object));
  }
}

}  // namespace p11emu::test
