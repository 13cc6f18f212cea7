#include "tests/interop/tokens/softhsm_collection.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <span>
#include <utility>

#include "common/cryptoki/bytes.h"

namespace p11emu::test {
namespace {

template <class Value>
Bytes copy_of(std::span<const Value> values) {
  const ByteView memory = memory_of_array(values);
  return {memory.begin(), memory.end()};
}

class Collection {
 public:
  Collection(const Client& client, bool is_private) : client_(client), is_private_(is_private) {}

  void add_secret_keys() const {
    const auto wrapper = client_.generate_key(
        mechanism(CKM_AES_KEY_GEN),
        named("aes", {{CKA_VALUE_LEN, 32UL}, {CKA_SENSITIVE, true}, {CKA_DERIVE, true}}));
    const auto open = client_.generate_key(
        mechanism(CKM_DES3_KEY_GEN), named("des3", {{CKA_EXTRACTABLE, true}, {CKA_ID, "id"}}));
    client_.generate_key(mechanism(CKM_DES2_KEY_GEN), named("des2", {{CKA_MODIFIABLE, false}}));
    client_.generate_key(mechanism(CKM_GENERIC_SECRET_KEY_GEN),
                         named("generic", {{CKA_VALUE_LEN, 40UL}, {CKA_DESTROYABLE, false}}));
    client_.create(named("hmac", {{CKA_CLASS, CKO_SECRET_KEY},
                                  {CKA_KEY_TYPE, CKK_SHA256_HMAC},
                                  {CKA_VALUE, seeded_bytes(32)}}));

    const Attributes members{{CKA_KEY_TYPE, CKK_AES}, {CKA_SENSITIVE, true}, {CKA_LABEL, "inner"}};
    std::vector<CK_ATTRIBUTE> inner = as_template(members);
    std::array<CK_MECHANISM_TYPE, 2> allowed{CKM_AES_ECB, CKM_AES_CBC};
    Attributes restricted = aes_value();
    restricted.insert(restricted.end(),
                      {{CKA_WRAP_TEMPLATE, copy_of<CK_ATTRIBUTE>(inner)},
                       {CKA_UNWRAP_TEMPLATE, copy_of<CK_ATTRIBUTE>(inner)},
                       {CKA_ALLOWED_MECHANISMS, copy_of<CK_MECHANISM_TYPE>(allowed)},
                       {CKA_START_DATE, "20240229"},
                       {CKA_WRAP_WITH_TRUSTED, true}});
    client_.create(named("restricted", restricted));
    add_unwrapped_and_derived(wrapper, open);
  }

  void add_pairs() const {
    pair("rsa", CKM_RSA_PKCS_KEY_PAIR_GEN, {{CKA_MODULUS_BITS, 1024UL}});
    pair("ec", CKM_EC_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06082a8648ce3d030107")}});
    pair("ed25519", CKM_EC_EDWARDS_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06032b6570")}});
    pair("ed448", CKM_EC_EDWARDS_KEY_PAIR_GEN, {{CKA_EC_PARAMS, "\023\012edwards448"}});
    pair("x25519", CKM_EC_EDWARDS_KEY_PAIR_GEN, {{CKA_EC_PARAMS, from_hex("06032b656e")}});
    const auto domain = client_.generate_key(mechanism(CKM_DSA_PARAMETER_GEN),
                                             named("domain", {{CKA_PRIME_BITS, 1024UL}}));
    const auto part = [&](CK_ATTRIBUTE_TYPE type) {
      return Attribute(type, client_.attribute(domain, type));
    };
    pair("dsa", CKM_DSA_KEY_PAIR_GEN, {part(CKA_PRIME), part(CKA_SUBPRIME), part(CKA_BASE)});
    pair("dh", CKM_DH_PKCS_KEY_PAIR_GEN, {part(CKA_PRIME), part(CKA_BASE)});
  }

  void add_others() const {
    client_.create(named(
        "data",
        {{CKA_CLASS, CKO_DATA}, {CKA_APPLICATION, "tests"}, {CKA_VALUE, seeded_bytes(20'000)}}));
    client_.create(named("empty data", {{CKA_CLASS, CKO_DATA}}));
    client_.create(named("certificate", {{CKA_CLASS, CKO_CERTIFICATE},
                                         {CKA_CERTIFICATE_TYPE, CK_ULONG{CKC_X_509}},
                                         {CKA_SUBJECT, "subject"},
                                         {CKA_VALUE, seeded_bytes(500)}}));
    client_.create(named("certificate's URL", {{CKA_CLASS, CKO_CERTIFICATE},
                                               {CKA_CERTIFICATE_TYPE, CK_ULONG{CKC_X_509}},
                                               {CKA_SUBJECT, "subject"},
                                               {CKA_VALUE, Bytes()},
                                               {CKA_URL, "file:certificate"},
                                               {CKA_HASH_OF_SUBJECT_PUBLIC_KEY, seeded_bytes(20)},
                                               {CKA_HASH_OF_ISSUER_PUBLIC_KEY, seeded_bytes(20)}}));
  }

 private:
  [[nodiscard]] Attributes named(const std::string& label, Attributes attributes) const {
    return stored_as(label + (is_private_ ? "" : ", public"), is_private_, std::move(attributes));
  }

  void pair(const std::string& label, CK_MECHANISM_TYPE how, Attributes domain) const {
    client_.generate_pair(mechanism(how), named(label + " public half", std::move(domain)),
                          named(label, {{CKA_SENSITIVE, true}, {CKA_DERIVE, true}}));
  }

  void add_unwrapped_and_derived(CK_OBJECT_HANDLE base, CK_OBJECT_HANDLE wrappable) const {
    const Attributes kind{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}};
    CK_MECHANISM wrap = mechanism(CKM_AES_KEY_WRAP);
    Bytes wrapped(32);
    CK_ULONG size = wrapped.size();
    check(client_->C_WrapKey(client_.session(), &wrap, base, wrappable, wrapped.data(), &size));
    const Attributes unwrapped = named("unwrapped", kind);
    CK_OBJECT_HANDLE made = CK_INVALID_HANDLE;
    check(client_->C_UnwrapKey(client_.session(), &wrap, base, wrapped.data(), size,
                               as_template(unwrapped).data(), unwrapped.size(), &made));

    CK_KEY_DERIVATION_STRING_DATA data{wrapped.data(), size};
    CK_MECHANISM derive{CKM_AES_ECB_ENCRYPT_DATA, &data, sizeof data};
    Attributes derived = named("derived", kind);
    derived.emplace_back(CKA_VALUE_LEN, 16UL);
    check(client_->C_DeriveKey(client_.session(), &derive, base, as_template(derived).data(),
                               derived.size(), &made));
  }

  const Client& client_;
  bool is_private_;
};

}  // namespace

Attributes stored_as(const std::string& label, bool is_private, Attributes attributes) {
  attributes.insert(attributes.end(),
                    {{CKA_TOKEN, true}, {CKA_PRIVATE, is_private}, {CKA_LABEL, bytes_of(label)}});
  return attributes;
}

Attributes aes_value() {
  return {{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE, seeded_bytes(32)}};
}

void add_collection(const Client& client) {
  for (const bool is_private : {true, false}) {
    const Collection collection(client, is_private);
    collection.add_secret_keys();
    collection.add_pairs();
    collection.add_others();
  }
}

std::vector<Bytes> results_of_hidden_keys(const Client& client) {
  const auto key = [&](const std::string& label) {
    return client.find({{CKA_LABEL, bytes_of(label)}}).at(0);
  };
  const Bytes data = seeded_bytes(32, 7);
  std::vector<Bytes> results;
  for (const std::string suffix : {"", ", public"}) {
    for (const char* label : {"aes", "restricted", "unwrapped", "derived"}) {
      results.push_back(client.encrypt(mechanism(CKM_AES_ECB), key(label + suffix), data));
    }
    results.push_back(client.encrypt(mechanism(CKM_DES3_ECB), key("des2" + suffix), data));
    for (const auto& [label, how] :
         std::map<std::string, CK_MECHANISM_TYPE>{{"generic", CKM_SHA256_HMAC},
                                                  {"hmac", CKM_SHA256_HMAC},
                                                  {"rsa", CKM_RSA_PKCS},
                                                  {"ed25519", CKM_EDDSA}}) {
      results.push_back(client.sign(mechanism(how), key(label + suffix), data));
    }
    for (const auto& [label, how] :
         std::map<std::string, CK_MECHANISM_TYPE>{{"ec", CKM_ECDSA}, {"dsa", CKM_DSA_SHA1}}) {
      EXPECT_OK(client.verify(mechanism(how), key(fmt::format("{} public half{}", label, suffix)),
                              data, client.sign(mechanism(how), key(label + suffix), data)));
    }
  }
  return results;
}

}  // namespace p11emu::test
