#include <algorithm>
#include <map>
#include <random>

#include "tests/provider/token/core/token_test.h"

namespace p11emu::test {
namespace {

using Search = TokenTest;

TEST_F(Search, RunsFromInitToFinalOrCancel) {
  CK_OBJECT_HANDLE object = 0;
  CK_ULONG count = 0;
  EXPECT_RV(p11()->C_FindObjects(session(), &object, 1, &count), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_RV(p11()->C_FindObjectsFinal(session()), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(p11()->C_FindObjectsInit(session(), nullptr, 0));
  ASSERT_OK(p11()->C_SessionCancel(session(), CKF_DIGEST));
  EXPECT_RV(p11()->C_FindObjectsInit(session(), nullptr, 0), CKR_OPERATION_ACTIVE);
  ASSERT_OK(p11()->C_SessionCancel(session(), CKF_FIND_OBJECTS));
  EXPECT_OK(p11()->C_FindObjectsInit(session(), nullptr, 0));
}

TEST_F(Search, UnknownOrContradictoryAttributesMatchNothing) {
  client().create(data_object("a", {{CKA_TOKEN, true}}));
  EXPECT_EQ(client().find({{CKA_VENDOR_DEFINED + 1, "x"}}), Handles{});
  EXPECT_EQ(client().find({{CKA_LABEL, "a"}, {CKA_LABEL, "b"}}), Handles{});
  // A data object has no id, not an empty one.
  EXPECT_EQ(client().find({{CKA_ID, ""}}), Handles{});
}

// Few values, so that searches often match: indexed attributes and others, empty and not.
class RandomAttributes {
 public:
  Attributes all() {
    return {{CKA_TOKEN, one_in(2)}, {CKA_PRIVATE, one_in(2)}, {CKA_LABEL, text()},
            {CKA_ID, text()},       {CKA_DERIVE, one_in(2)},  {CKA_CLASS, CKO_SECRET_KEY}};
  }
  Attributes some() {
    Attributes chosen = all();
    std::erase_if(chosen, [&](const Attribute&) { return one_in(2); });
    return chosen;
  }
  Bytes text() { return Bytes(random_() % 3, 'x'); }
  bool one_in(unsigned odds) { return random_() % odds == 0; }

 private:
  std::mt19937 random_{1};
};

bool includes(const Attributes& object, const Attributes& search) {
  return std::ranges::all_of(search, [&](const Attribute& wanted) {
    return std::ranges::find(object, wanted.type, &Attribute::type)->value == wanted.value;
  });
}

TEST_F(Search, AgreesWithAPlainListWhileObjectsChange) {
  RandomAttributes random;
  std::map<CK_OBJECT_HANDLE, Attributes> model;
  const auto compare = [&] {
    const Attributes search = random.some();
    Handles expected;
    for (const auto& [handle, attributes] : model) {
      if (includes(attributes, search)) {
        expected.push_back(handle);
      }
    }
    Handles found = client().find(search);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected);
  };

  for (int round = 0; round < 200; ++round) {
    const Attributes attributes = random.all();
    model[client().create(aes_key(attributes))] = attributes;
    for (auto& [handle, present] : model) {
      if (random.one_in(50)) {
        const Attributes changes{{CKA_LABEL, random.text()}, {CKA_ID, random.text()}};
        ASSERT_OK(try_set(handle, changes));
        present = present + changes;
      }
    }
    std::erase_if(model, [&](const auto& entry) {
      return random.one_in(100) && p11()->C_DestroyObject(session(), entry.first) == CKR_OK;
    });
    compare();
  }

  ASSERT_OK(p11()->C_Logout(session()));
  std::erase_if(model, [](const auto& entry) {
    return includes(entry.second, {{CKA_PRIVATE, true}});
  });
  ASSERT_FALSE(model.empty());
  for (int round = 0; round < 50; ++round) {
    compare();
  }
}

}  // namespace
}  // namespace p11emu::test
