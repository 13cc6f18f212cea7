#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace p11emu::clients {

// Values on their way between two processes of this program: plain ones, strings, vectors, maps,
// optionals, and structures whose fields() ties all of their members.
class Message {
 public:
  explicit Message(std::string bytes = {}) : bytes_(std::move(bytes)) {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  template <class Value>
  Message& put(Value value) {
    is_taking_ = false;
    pass(value);
    return *this;
  }

  // In the order in which they were put.
  template <class Value>
  Value take() {
    Value value{};
    is_taking_ = true;
    pass(value);
    return value;
  }

 private:
  void pass_bytes(void* data, std::size_t size) {
    if (size == 0) {
      return;
    }
    if (!is_taking_) {
      bytes_.append(static_cast<const char*>(data), size);
      return;
    }
    if (size > bytes_.size() - taken_) {
      throw std::length_error("a message between two processes was cut short");
    }
    std::memcpy(data, &bytes_[taken_], size);
    taken_ += size;
  }

  template <class Value>
  void pass(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      pass_bytes(&value, sizeof value);
    } else if constexpr (requires { value.fields(); }) {
      std::apply([this](auto&... each) { (this->pass(each), ...); }, value.fields());
    } else {
      pass_list(value);
    }
  }

  template <class List>
  void pass_list(List& list) {
    using Element = typename List::value_type;
    std::size_t size = list.size();
    pass(size);
    list.resize(size);
    if constexpr (std::is_trivially_copyable_v<Element>) {
      pass_bytes(list.data(), size * sizeof(Element));
    } else {
      for (Element& each : list) {
        pass(each);
      }
    }
  }

  template <class Key, class Value>
  void pass(std::map<Key, Value>& map) {
    std::vector<Key> keys;
    keys.reserve(map.size());
    for (const auto& entry : map) {
      keys.push_back(entry.first);
    }
    pass(keys);
    for (const Key& key : keys) {
      pass(map[key]);
    }
  }

  template <class Value>
  void pass(std::optional<Value>& optional) {
    bool is_there = optional.has_value();
    pass(is_there);
    if (is_there) {
      pass(optional ? *optional : optional.emplace());
    }
  }

  std::string bytes_;
  std::size_t taken_ = 0;
  bool is_taking_ = false;
};

}  // namespace p11emu::clients
