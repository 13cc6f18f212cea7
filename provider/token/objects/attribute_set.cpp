#include "provider/token/objects/attribute_set.h"

#include <cstring>

#include "common/cryptoki/bytes.h"
#include "provider/token/objects/attribute_rules.h"

namespace p11emu::token {
namespace {

constexpr int kMaxNesting = 2;

// What is left for a template and all those inside it, which may point at each other.
struct Allowance {
  std::size_t attributes = 1024;
  std::size_t bytes = std::size_t{64} << 20;
};

// The caller's arrays need not be aligned.
template <class T>
std::vector<T> array_from(ByteView bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), values.size() * sizeof(T),
              reinterpret_cast<std::uint8_t*>(values.data()));
  return values;
}

bool is_well_formed(Form form, ByteView value) {
  switch (form) {
    case Form::kBytes:
      return true;
    case Form::kFlag:
      return value.size() == sizeof(CK_BBOOL);
    case Form::kNumber:
      return value.size() == sizeof(CK_ULONG);
    case Form::kDate:
      return value.empty() || value.size() == sizeof(CK_DATE);
    case Form::kMechanisms:
      return value.size() % sizeof(CK_MECHANISM_TYPE) == 0;
    case Form::kTemplate:
      return value.size() % sizeof(CK_ATTRIBUTE) == 0;
  }
  return false;
}

Status add_once(AttributeSet& set, CK_ATTRIBUTE_TYPE type, ByteView value) {
  if (const SecretBytes* present = set.find(type)) {
    return require(std::ranges::equal(*present, value), CKR_TEMPLATE_INCONSISTENT);
  }
  set.set_bytes(type, value);
  return CKR_OK;
}

Result<AttributeSet> parse(Template attributes, int nesting, Allowance& left) {
  P11EMU_TRY(require(attributes.size() <= left.attributes, CKR_TEMPLATE_INCONSISTENT));
  left.attributes -= attributes.size();

  AttributeSet set;
  for (const CK_ATTRIBUTE& attribute : attributes) {
    P11EMU_TRY(require(attribute.ulValueLen <= left.bytes &&
                           (attribute.pValue != nullptr || attribute.ulValueLen == 0),
                       CKR_ATTRIBUTE_VALUE_INVALID));
    left.bytes -= attribute.ulValueLen;
    P11EMU_TRY(
        require(nesting == 0 || find_rule(attribute.type) != nullptr, CKR_ATTRIBUTE_TYPE_INVALID));

    const ByteView value(static_cast<const std::uint8_t*>(attribute.pValue), attribute.ulValueLen);
    const Form form = form_of(attribute.type);
    P11EMU_TRY(require(is_well_formed(form, value), CKR_ATTRIBUTE_VALUE_INVALID));
    if (form == Form::kFlag) {
      const CK_BBOOL flag = value[0] == CK_FALSE ? CK_FALSE : CK_TRUE;
      P11EMU_TRY(add_once(set, attribute.type, {&flag, 1}));
    } else if (form == Form::kTemplate) {
      P11EMU_TRY(require(nesting < kMaxNesting, CKR_TEMPLATE_INCONSISTENT));
      const AttributeSet inner =
          P11EMU_TRY(parse(array_from<CK_ATTRIBUTE>(value), nesting + 1, left));
      P11EMU_TRY(add_once(set, attribute.type, inner.encode()));
    } else {
      P11EMU_TRY(add_once(set, attribute.type, value));
    }
  }
  return set;
}

}  // namespace

Result<AttributeSet> AttributeSet::from(Template attributes) {
  Allowance allowance;
  return parse(attributes, 0, allowance);
}

const SecretBytes* AttributeSet::find(CK_ATTRIBUTE_TYPE type) const {
  const auto entry = std::ranges::lower_bound(entries_, type, {}, &Entry::type);
  return entry != entries_.end() && entry->type == type ? &entry->value : nullptr;
}

ByteView AttributeSet::bytes(CK_ATTRIBUTE_TYPE type) const {
  const SecretBytes* value = find(type);
  return value == nullptr ? ByteView() : ByteView(*value);
}

bool AttributeSet::flag(CK_ATTRIBUTE_TYPE type) const {
  const ByteView value = bytes(type);
  return !value.empty() && value[0] != CK_FALSE;
}

std::optional<CK_ULONG> AttributeSet::number(CK_ATTRIBUTE_TYPE type) const {
  const ByteView value = bytes(type);
  CK_ULONG result = 0;
  if (value.size() != sizeof result) {
    return std::nullopt;
  }
  std::memcpy(&result, value.data(), sizeof result);
  return result;
}

std::vector<CK_MECHANISM_TYPE> AttributeSet::mechanisms(CK_ATTRIBUTE_TYPE type) const {
  return array_from<CK_MECHANISM_TYPE>(bytes(type));
}

AttributeSet AttributeSet::nested(CK_ATTRIBUTE_TYPE type) const {
  return decode(bytes(type)).value_or(AttributeSet());
}

void AttributeSet::set_bytes(CK_ATTRIBUTE_TYPE type, ByteView value) {
  // Copied first: `value` may be part of this set.
  SecretBytes copy(value.begin(), value.end());
  const auto entry = std::ranges::lower_bound(entries_, type, {}, &Entry::type);
  if (entry != entries_.end() && entry->type == type) {
    entry->value = std::move(copy);
  } else {
    entries_.insert(entry, {type, std::move(copy)});
  }
}

void AttributeSet::set_flag(CK_ATTRIBUTE_TYPE type, bool value) {
  const CK_BBOOL byte = value ? CK_TRUE : CK_FALSE;
  set_bytes(type, {&byte, 1});
}

void AttributeSet::set_number(CK_ATTRIBUTE_TYPE type, CK_ULONG value) {
  set_bytes(type, memory_of(value));
}

void AttributeSet::set_mechanisms(CK_ATTRIBUTE_TYPE type,
                                  std::span<const CK_MECHANISM_TYPE> value) {
  set_bytes(type, memory_of_array(value));
}

void AttributeSet::erase(CK_ATTRIBUTE_TYPE type) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.type == type; });
}

bool AttributeSet::matches(const AttributeSet& wanted) const {
  return std::ranges::all_of(wanted, [&](const Entry& entry) {
    const SecretBytes* value = find(entry.type);
    return value != nullptr && *value == entry.value;
  });
}

Status AttributeSet::merge(const AttributeSet& other) {
  for (const auto& [type, value] : other) {
    P11EMU_TRY(add_once(*this, type, value));
  }
  return CKR_OK;
}

}  // namespace p11emu::token
