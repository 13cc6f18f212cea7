#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <optional>

#include "emulator/clock.h"
#include "tests/support/client.h"
#include "tests/support/sandbox.h"

namespace p11emu::test {

enum class BackEnd { kBuiltIn, kSoftHsm };

// Runs a test on the virtual clock, once over each back end.
class VirtualDevice : public testing::TestWithParam<BackEnd> {
 protected:
  static constexpr double kExact = 1e-5;

  static std::filesystem::path virtual_module() { return build_path("tests/libp11emu_virtual.so"); }

  Client& start(std::string_view profile, const std::string& coalesce = "off") {
    client_.reset();
    sandbox.use_profile(profile);
    sandbox.set("P11EMU_COALESCE", coalesce);
    if (GetParam() == BackEnd::kSoftHsm) {
      sandbox.set("P11EMU_BACKEND", softhsm_path());
    }
    return client_.emplace(virtual_module());
  }

  static Clock& clock() {
    void* module = dlopen(virtual_module().c_str(), RTLD_NOW);
    return *reinterpret_cast<Clock* (*)()>(dlsym(module, "p11emu_virtual_clock"))();
  }

  template <class Calls>
  static double micros(Calls calls) {
    const Instant before = clock().now();
    calls();
    return (clock().now() - before).count() / 1000;
  }

  template <class Calls>
  std::uint64_t requests(Calls calls) {
    const std::uint64_t before = client_->library().statistics().value().requests;
    calls();
    return client_->library().statistics().value().requests - before;
  }

  Sandbox sandbox;

 private:
  std::optional<Client> client_;
};

#define ON_BOTH_BACK_ENDS(suite)                                      \
  INSTANTIATE_TEST_SUITE_P(                                           \
      , suite, testing::Values(BackEnd::kBuiltIn, BackEnd::kSoftHsm), \
      [](const auto& each) { return each.index == 0 ? "BuiltIn" : "SoftHsm"; })

}  // namespace p11emu::test
