#include <array>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

// Every rule holds alike for session objects and for token objects.
class ObjectAttributes : public TokenTest, public testing::WithParamInterface<bool> {
 protected:
  CK_OBJECT_HANDLE key(const Attributes& more = {}) {
    return client().create(aes_key(Attributes{{CKA_TOKEN, GetParam()}} + more));
  }
};

INSTANTIATE_TEST_SUITE_P(OnToken, ObjectAttributes, testing::Bool());

TEST_P(ObjectAttributes, OneReadAnswersEveryAttributeThatItCan) {
  const CK_OBJECT_HANDLE object = key({{CKA_SENSITIVE, true}, {CKA_LABEL, "four"}});
  std::array<CK_BYTE, 32> buffer{};
  std::array<CK_ATTRIBUTE, 5> wanted{{{CKA_VALUE, buffer.data(), 32},
                                      {CKA_MODULUS, buffer.data(), 32},
                                      {CKA_LABEL, buffer.data(), 3},
                                      {CKA_LABEL, nullptr, 0},
                                      {CKA_LABEL, buffer.data(), 32}}};
  EXPECT_RV(p11()->C_GetAttributeValue(session(), object, wanted.data(), wanted.size()),
            CKR_ATTRIBUTE_SENSITIVE);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    EXPECT_EQ(wanted[index].ulValueLen, index < 3 ? CK_UNAVAILABLE_INFORMATION : 4) << index;
  }
  EXPECT_EQ(buffer, (std::array<CK_BYTE, 32>{'f', 'o', 'u', 'r'}));
  EXPECT_RV(try_get(object, CKA_MODULUS), CKR_ATTRIBUTE_TYPE_INVALID);
  CK_ATTRIBUTE short_buffer{CKA_LABEL, buffer.data(), 3};
  EXPECT_RV(p11()->C_GetAttributeValue(session(), object, &short_buffer, 1), CKR_BUFFER_TOO_SMALL);
}

TEST_P(ObjectAttributes, EmptyValuesReadAsEmpty) {
  const CK_OBJECT_HANDLE object = key({{CKA_ID, "id"}});
  ASSERT_OK(try_set(object, {{CKA_ID, ""}, {CKA_CHECK_VALUE, ""}}));
  for (const CK_ATTRIBUTE_TYPE type :
       {CKA_ID, CKA_CHECK_VALUE, CKA_ALLOWED_MECHANISMS, CKA_WRAP_TEMPLATE, CKA_END_DATE}) {
    EXPECT_EQ(client().attribute(object, type), Bytes{}) << type;
  }
}

TEST_P(ObjectAttributes, ProtectionOnlyGrows) {
  for (const auto& [type, guarded] : {std::pair{CKA_SENSITIVE, true}, {CKA_EXTRACTABLE, false}}) {
    const CK_OBJECT_HANDLE object = key();
    EXPECT_EQ(client().attribute(object, CKA_VALUE), aes_value());
    ASSERT_OK(try_set(object, {{type, guarded}}));
    EXPECT_OK(try_set(object, {{type, guarded}}));
    EXPECT_RV(try_set(object, {{type, !guarded}}), CKR_ATTRIBUTE_READ_ONLY);
    EXPECT_RV(try_copy(object, {{type, !guarded}}), CKR_ATTRIBUTE_READ_ONLY);
    EXPECT_RV(try_copy(object, {{CKA_PRIVATE, false}}), CKR_TEMPLATE_INCONSISTENT);
    EXPECT_RV(try_get(object, CKA_VALUE), CKR_ATTRIBUTE_SENSITIVE);
    // Neither a search nor a copy confirms a guess at the value.
    EXPECT_EQ(client().find({{CKA_VALUE, aes_value()}}), Handles{});
    EXPECT_RV(try_copy(object, {{CKA_VALUE, aes_value()}}), CKR_ATTRIBUTE_READ_ONLY);
  }
}

TEST_P(ObjectAttributes, AChangeIsMadeWholeOrNotAtAll) {
  const CK_OBJECT_HANDLE object = key({{CKA_LABEL, "before"}});
  for (const Attribute& fixed : Attributes{{CKA_CLASS, CKO_DATA},
                                           {CKA_TOKEN, !GetParam()},
                                           {CKA_VALUE, Bytes(16)},
                                           {CKA_UNIQUE_ID, "mine"},
                                           {CKA_CHECK_VALUE, "abc"},
                                           {CKA_LOCAL, true}}) {
    EXPECT_RV(try_set(object, {{CKA_LABEL, "after"}, fixed}), CKR_ATTRIBUTE_READ_ONLY);
  }
  // "Modifying objects" has the same errors as "Creating objects".
  EXPECT_RV(try_set(object, {{CKA_MODULUS, "x"}}), CKR_TEMPLATE_INCONSISTENT);
  EXPECT_RV(try_set(object, {{CKA_VENDOR_DEFINED, "x"}}), CKR_ATTRIBUTE_TYPE_INVALID);
  EXPECT_EQ(client().attribute(object, CKA_LABEL), bytes_of("before"));
}

TEST_P(ObjectAttributes, AChangeReachesASessionThatHasUsedTheKey) {
  const CK_OBJECT_HANDLE object = key();
  const CK_SESSION_HANDLE other = client().open_session();
  ASSERT_OK(try_encrypt(object, other));
  ASSERT_OK(try_set(object, {{CKA_ENCRYPT, false}}));
  EXPECT_RV(try_encrypt(object, other), CKR_KEY_FUNCTION_NOT_PERMITTED);
  ASSERT_OK(p11()->C_DestroyObject(session(), object));
  EXPECT_RV(try_encrypt(object, other), CKR_KEY_HANDLE_INVALID);
  EXPECT_RV(p11()->C_DestroyObject(other, object), CKR_OBJECT_HANDLE_INVALID);
  EXPECT_NE(key(), object);
}

TEST_P(ObjectAttributes, AnObjectCanForbidActions) {
  EXPECT_RV(try_set(key({{CKA_MODIFIABLE, false}}), {{CKA_LABEL, "x"}}), CKR_ACTION_PROHIBITED);
  EXPECT_RV(try_copy(key({{CKA_COPYABLE, false}}), {}), CKR_ACTION_PROHIBITED);
  EXPECT_RV(p11()->C_DestroyObject(session(), key({{CKA_DESTROYABLE, false}})),
            CKR_ACTION_PROHIBITED);
}

TEST_P(ObjectAttributes, ACopyCanMoveBetweenSessionAndToken) {
  const CK_OBJECT_HANDLE original = key({{CKA_LABEL, "kept"}});
  const CK_OBJECT_HANDLE moved =
      copy(original, {{CKA_TOKEN, !GetParam()}, {CKA_ID, "new"}, {CKA_KEY_TYPE, CKK_AES}});
  EXPECT_RV(try_copy(original, {{CKA_KEY_TYPE, CKK_DES2}}), CKR_ATTRIBUTE_READ_ONLY);
  ASSERT_OK(p11()->C_DestroyObject(session(), original));
  EXPECT_EQ(only(aes_key({{CKA_TOKEN, !GetParam()}, {CKA_ID, "new"}, {CKA_LABEL, "kept"}})), moved);
  restart();
  EXPECT_EQ(client().find({}).size(), GetParam() ? 0 : 1);
}

TEST_P(ObjectAttributes, TheSizeGrowsWithTheContents) {
  CK_ULONG small = 0;
  CK_ULONG large = 0;
  ASSERT_OK(p11()->C_GetObjectSize(session(), key(), &small));
  ASSERT_OK(p11()->C_GetObjectSize(session(), key({{CKA_ID, Bytes(100)}}), &large));
  EXPECT_EQ(large, small + 100);
}

TEST_P(ObjectAttributes, ANestedTemplateIsReadInThreeSteps) {
  const Attributes inner{{CKA_LABEL, "inner"}, {CKA_KEY_TYPE, CKK_AES}};
  const auto inner_raw = as_template(inner);
  const CK_OBJECT_HANDLE object = key({nested(CKA_WRAP_TEMPLATE, inner_raw)});
  EXPECT_EQ(only({nested(CKA_WRAP_TEMPLATE, inner_raw)}), object);

  CK_ATTRIBUTE outer{CKA_WRAP_TEMPLATE, nullptr, 0};
  const auto read = [&] { return p11()->C_GetAttributeValue(session(), object, &outer, 1); };
  ASSERT_OK(read());
  std::array<CK_ATTRIBUTE, 2> members{};
  ASSERT_EQ(outer.ulValueLen, sizeof members);
  outer.pValue = members.data();
  ASSERT_OK(read());
  ASSERT_EQ(members[0].type, CKA_LABEL);
  ASSERT_EQ(members[1].type, CKA_KEY_TYPE);

  Bytes label(members[0].ulValueLen);
  CK_KEY_TYPE type = 0;
  members[0].pValue = label.data();
  members[1].pValue = &type;
  ASSERT_OK(read());
  EXPECT_EQ(label, bytes_of("inner"));
  EXPECT_EQ(type, CKK_AES);
  members[0].ulValueLen = 1;
  EXPECT_RV(read(), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(members[0].ulValueLen, CK_UNAVAILABLE_INFORMATION);
}

using Templates = TokenTest;

TEST_F(Templates, NestingIsBoundedAndChecked) {
  const auto with = [&](const CK_ATTRIBUTE& member) {
    return try_create(aes_key({nested(CKA_UNWRAP_TEMPLATE, {&member, 1})}));
  };
  CK_ATTRIBUTE endless{CKA_WRAP_TEMPLATE, &endless, sizeof endless};
  EXPECT_RV(with(endless), CKR_TEMPLATE_INCONSISTENT);
  EXPECT_RV(with({CKA_LABEL, nullptr, 4}), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_RV(with({CKA_VENDOR_DEFINED, nullptr, 0}), CKR_ATTRIBUTE_TYPE_INVALID);
  CK_ATTRIBUTE label{CKA_LABEL, nullptr, 0};
  EXPECT_OK(with({CKA_WRAP_TEMPLATE, &label, sizeof label}));
}

TEST_F(Templates, ABaseKeyPassesOnItsOwnAndItsHistory) {
  const Attributes imposed{{CKA_SENSITIVE, true}};
  const auto imposed_raw = as_template(imposed);
  const auto derive_from = [&](bool sensitive) {
    const auto base = client().generate_key(mechanism(CKM_AES_KEY_GEN),
                                            {{CKA_VALUE_LEN, CK_ULONG{16}},
                                             {CKA_DERIVE, true},
                                             {CKA_SENSITIVE, sensitive},
                                             nested(CKA_DERIVE_TEMPLATE, imposed_raw)});
    std::array<CK_BYTE, 16> block{};
    CK_KEY_DERIVATION_STRING_DATA data{block.data(), block.size()};
    CK_MECHANISM how{CKM_AES_ECB_ENCRYPT_DATA, &data, sizeof data};
    const Attributes wanted{{CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE_LEN, CK_ULONG{16}}};
    auto raw = as_template(wanted);
    CK_OBJECT_HANDLE key = 0;
    check(p11()->C_DeriveKey(session(), &how, base, raw.data(), raw.size(), &key));
    return key;
  };
  for (const bool base_is_sensitive : {false, true}) {
    const CK_OBJECT_HANDLE key = derive_from(base_is_sensitive);
    EXPECT_TRUE(flag(key, CKA_SENSITIVE));
    EXPECT_EQ(flag(key, CKA_ALWAYS_SENSITIVE), base_is_sensitive);
    EXPECT_FALSE(flag(key, CKA_LOCAL));
  }
}

TEST_F(Templates, AnUnwrappingKeyImposesItsOwn) {
  const Attributes imposed{{CKA_SENSITIVE, true}};
  const auto imposed_raw = as_template(imposed);
  const auto wrapper = client().create(aes_key({nested(CKA_UNWRAP_TEMPLATE, imposed_raw)}));
  CK_MECHANISM key_wrap = mechanism(CKM_AES_KEY_WRAP);
  std::array<CK_BYTE, 24> wrapped{};
  CK_ULONG size = wrapped.size();
  ASSERT_OK(p11()->C_WrapKey(session(), &key_wrap, wrapper, client().create(aes_key()),
                             wrapped.data(), &size));

  CK_OBJECT_HANDLE key = 0;
  const auto unwrap = [&](const Attributes& more) {
    const Attributes wanted =
        Attributes{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}} + more;
    auto raw = as_template(wanted);
    return p11()->C_UnwrapKey(session(), &key_wrap, wrapper, wrapped.data(), size, raw.data(),
                              raw.size(), &key);
  };
  EXPECT_RV(unwrap({{CKA_SENSITIVE, false}}), CKR_TEMPLATE_INCONSISTENT);
  ASSERT_OK(unwrap({}));
  EXPECT_TRUE(flag(key, CKA_SENSITIVE));
  EXPECT_FALSE(flag(key, CKA_ALWAYS_SENSITIVE));
}

}  // namespace
}  // namespace p11emu::test
