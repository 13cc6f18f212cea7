// A template as the rules change it.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "common/cryptoki/bytes.h"
#include "emulator/rules/rule.h"
#include "provider/interface/arguments.h"
#include "provider/interface/secret_bytes.h"

namespace p11emu::rules {

// The first to set or remove an attribute settles it.
class Draft {
 public:
  // It points into `given`.
  explicit Draft(Template given) : attributes_(given.begin(), given.end()) {}
  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = default;

  [[nodiscard]] Template attributes() const { return attributes_; }

  void set(CK_ATTRIBUTE_TYPE type, ByteView value);
  template <class Number>
  void set_number(CK_ATTRIBUTE_TYPE type, Number number) {
    set(type, memory_of(number));
  }
  // False if it was settled already.
  bool remove(CK_ATTRIBUTE_TYPE type);

 private:
  std::vector<CK_ATTRIBUTE> attributes_;
  std::vector<CK_ATTRIBUTE_TYPE> settled_;
  std::list<SecretBytes> values_;
};

// Applies rules to the templates of one call.
class Drafter {
 public:
  // Whether an object has this id or label already.
  using IsTaken = std::function<bool(const CK_ATTRIBUTE&)>;

  // The templates as the program gave them. For a pair, the private half's is the last.
  Drafter(std::span<const Template> given, IsTaken is_taken)
      : given_(given), is_taken_(std::move(is_taken)) {}

  Status apply(const Rule& rule, std::optional<CK_OBJECT_CLASS> object_class, Draft& draft);

 private:
  // Empty if it names an attribute that no template has.
  Result<std::optional<SecretBytes>> value_of(const Assignment& assignment);
  // A device that chooses an id or a label at random chooses one that is free.
  Result<std::optional<SecretBytes>> free_value_of(const Assignment& assignment);

  std::span<const Template> given_;
  IsTaken is_taken_;
  // Both halves of a pair get the same random bytes.
  std::map<const Assignment*, std::optional<SecretBytes>> values_;
};

}  // namespace p11emu::rules
