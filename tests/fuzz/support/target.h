#pragma once

#include <optional>

#include "tests/fuzz/support/input.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {

// The module on its virtual clock, with one token and a small key of each type. It lasts for the
// whole run, since logging in and making keys are slow.
class Target {
 public:
  struct Key {
    CK_OBJECT_HANDLE handle;
    // What C_CreateObject needs to make it again.
    Attributes attributes;
  };

  // An empty `profile` is none.
  explicit Target(std::string_view profile = "", const std::string& coalesce = "off");

  [[nodiscard]] const Client& client() const { return *client_; }
  // No call can change or destroy them.
  [[nodiscard]] std::span<const Key> keys() const { return keys_; }
  [[nodiscard]] std::span<const Bytes> known_values() const { return known_values_; }
  // Those with this flag, but for the ones that search for primes.
  [[nodiscard]] std::vector<CK_MECHANISM_TYPE> mechanisms(CK_FLAGS use) const;

  // Undoes what an input has left behind, once its sessions are closed.
  void tidy() const;

 private:
  void make_keys();
  void keep(CK_OBJECT_HANDLE key);

  Sandbox sandbox_;
  std::optional<Client> client_;
  std::vector<Key> keys_;
  std::vector<Bytes> known_values_;
  std::vector<std::pair<CK_MECHANISM_TYPE, CK_FLAGS>> mechanisms_;
};

}  // namespace p11emu::test
