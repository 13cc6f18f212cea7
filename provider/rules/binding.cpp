#include "provider/rules/binding.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/cryptoki/attributes.h"
#include "common/cryptoki/bytes.h"
#include "provider/rules/stored_objects.h"

namespace p11emu::rules {
namespace {

// Stored in tokens: the value is added to it.
constexpr CK_MECHANISM_TYPE kBindingMark = CKM_VENDOR_DEFINED | 0x31b10000;

// Sorted, as a token may give the list back.
void set_allowed(const Behaviour& behaviour, CK_ULONG value, Draft& draft) {
  std::vector<CK_MECHANISM_TYPE> allowed = {kBindingMark | value};
  for (const CK_MECHANISM_TYPE mechanism : behaviour.binding->find(value)->mechanisms) {
    allowed.push_back(behaviour.standard("CKM", mechanism));
  }
  std::ranges::sort(allowed);
  allowed.erase(std::ranges::unique(allowed).begin(), allowed.end());
  draft.remove(behaviour.binding->attribute);
  draft.set(CKA_ALLOWED_MECHANISMS, memory_of_array<CK_MECHANISM_TYPE>(allowed));
}

void set_uses(CK_FLAGS uses, CK_OBJECT_CLASS object_class, Draft& key) {
  struct Use {
    CK_ATTRIBUTE_TYPE attribute;
    CK_FLAGS own;
    // The private key's use that gives a public key this one.
    CK_FLAGS counterpart = 0;
  };
  constexpr auto kUses =
      std::to_array<Use>({{CKA_SIGN, CKF_SIGN},
                          {CKA_VERIFY, CKF_VERIFY, CKF_SIGN},
                          {CKA_DECRYPT, CKF_DECRYPT},
                          {CKA_ENCRYPT, CKF_ENCRYPT, CKF_DECRYPT},
                          {CKA_UNWRAP, CKF_UNWRAP},
                          {CKA_WRAP, CKF_WRAP, CKF_UNWRAP},
                          {CKA_SIGN_RECOVER, CKF_SIGN_RECOVER},
                          {CKA_VERIFY_RECOVER, CKF_VERIFY_RECOVER, CKF_SIGN_RECOVER},
                          {CKA_DERIVE, CKF_DERIVE}});
  for (const Use& use : kUses) {
    const CK_FLAGS giving = use.own | (object_class == CKO_PUBLIC_KEY ? use.counterpart : 0);
    if (class_can_have(object_class, use.attribute)) {
      key.set_number(use.attribute, static_cast<CK_BBOOL>((uses & giving) != 0));
    }
  }
}

}  // namespace

std::optional<CK_ULONG> bound_value_in(ByteView allowed) {
  for (CK_MECHANISM_TYPE each = 0; allowed.size() >= sizeof each;
       allowed = allowed.subspan(sizeof each)) {
    std::memcpy(&each, allowed.data(), sizeof each);
    if ((each & ~kLargestBoundValue) == kBindingMark) {
      return each & kLargestBoundValue;
    }
  }
  return std::nullopt;
}

void bind_search(const Behaviour& behaviour, Draft& search) {
  const auto value = number_in(search.attributes(), behaviour.binding->attribute);
  if (value && behaviour.binding->find(*value) != nullptr) {
    set_allowed(behaviour, *value, search);
  }
}

Status bind_key(const Behaviour& behaviour, CK_ULONG value, CK_MECHANISM_TYPE mechanism,
                CK_OBJECT_CLASS object_class, Draft& key) {
  const BoundAlgorithm* bound = behaviour.binding->find(value);
  P11EMU_TRY(require(bound != nullptr, CKR_ATTRIBUTE_VALUE_INVALID));
  const CK_ATTRIBUTE_TYPE size = size_attribute_of_key(bound->key_type);
  const bool is_hmac_key =
      size == CKA_VALUE_LEN && (bound->uses & CKF_ENCRYPT) == 0 && bound->key_type != CKK_AES;
  const auto generated = key_type_generated_by(mechanism);
  P11EMU_TRY(
      require(generated == bound->key_type || (generated == CKK_GENERIC_SECRET && is_hmac_key),
              CKR_TEMPLATE_INCONSISTENT));

  set_allowed(behaviour, value, key);
  set_uses(bound->uses, object_class, key);
  key.set_number(CKA_KEY_TYPE, bound->key_type);
  if (object_class == CKO_SECRET_KEY) {
    key.set_number(CKA_VALUE_LEN, CK_ULONG{bound->bits / 8});
  } else if (object_class == CKO_PUBLIC_KEY && bound->curve != 0) {
    key.set(CKA_EC_PARAMS, bytes_of_text(named_curves()[bound->curve - 1].parameters));
  } else if (object_class == CKO_PUBLIC_KEY && size == CKA_MODULUS) {
    key.set_number(CKA_MODULUS_BITS, CK_ULONG{bound->bits});
  }
  return CKR_OK;
}

}  // namespace p11emu::rules
