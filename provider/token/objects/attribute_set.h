#pragma once

#include <optional>
#include <vector>

#include "provider/interface/arguments.h"
#include "provider/interface/secret_bytes.h"

namespace p11emu::token {

// Attributes that own their values, in the order of their types. A value is what
// C_GetAttributeValue would give, except that a nested template is held in its encoded form.
class AttributeSet {
 public:
  struct Entry {
    CK_ATTRIBUTE_TYPE type;
    SecretBytes value;

    bool operator==(const Entry&) const = default;
  };

  // Checks each value's size and form, but not whether the attributes suit any class of object.
  static Result<AttributeSet> from(Template attributes);

  [[nodiscard]] bool has(CK_ATTRIBUTE_TYPE type) const { return find(type) != nullptr; }
  // Null if the attribute is missing.
  [[nodiscard]] const SecretBytes* find(CK_ATTRIBUTE_TYPE type) const;

  // A missing attribute reads as empty, or false.
  [[nodiscard]] ByteView bytes(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] bool flag(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] std::optional<CK_ULONG> number(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] std::vector<CK_MECHANISM_TYPE> mechanisms(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] AttributeSet nested(CK_ATTRIBUTE_TYPE type) const;

  void set_bytes(CK_ATTRIBUTE_TYPE type, ByteView value);
  void set_flag(CK_ATTRIBUTE_TYPE type, bool value);
  void set_number(CK_ATTRIBUTE_TYPE type, CK_ULONG value);
  void set_mechanisms(CK_ATTRIBUTE_TYPE type, std::span<const CK_MECHANISM_TYPE> value);
  void erase(CK_ATTRIBUTE_TYPE type);

  // Whether every attribute of `wanted` is here, with the same value.
  [[nodiscard]] bool matches(const AttributeSet& wanted) const;
  // Adds the attributes of `other`. CKR_TEMPLATE_INCONSISTENT if one is here with another value.
  Status merge(const AttributeSet& other);

  // The same bytes on every host, whatever its word size and byte order.
  [[nodiscard]] SecretBytes encode() const;
  static std::optional<AttributeSet> decode(ByteView encoded);

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  bool operator==(const AttributeSet&) const = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace p11emu::token
